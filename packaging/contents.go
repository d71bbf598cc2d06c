package main

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/spf13/cobra"

	"sheaf/internal/cli"
)

// Modes of files.
const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
	secret     fs.FileMode = 0o600
)

// file has a name with slashes.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// under puts files into a directory.
func under(dir string, files ...file) (moved []file) {
	for _, f := range files {
		moved = append(moved, file{path.Join(dir, f.name), f.mode, f.data})
	}
	return moved
}

// contents is what the packages of one platform are made of.
type contents struct {
	source
	platform
	program, licence, notices file
	docs, manual              []file
	// completions has a script for each shell's name.
	completions map[string][]byte
}

func gather(src source, p platform, quick bool) (*contents, error) {
	c := &contents{
		source: src, platform: p,
		program: file{name: "sheaf", mode: executable},
		licence: file{name: "LICENSE", mode: plain},
		notices: file{name: "THIRD-PARTY-LICENSES", mode: plain},
		manual:  manualPages(cli.Commands(), src.time),
	}
	if p.os() == "windows" {
		c.program.name += ".exe"
	}
	env, tree := goEnvironment(p, quick), os.DirFS(src.dir)
	var errs [5]error
	c.program.data, errs[0] = src.compile(env)
	c.notices.data, errs[1] = src.linkedLicences(env)
	c.licence.data, errs[2] = fs.ReadFile(tree, c.licence.name)
	c.docs, errs[3] = readAll(tree, "README.md", "docs/*.*", "examples/README.md")
	c.completions, errs[4] = completions(cli.Commands())
	return c, errors.Join(errs[:]...)
}

func readAll(tree fs.FS, patterns ...string) (files []file, err error) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(tree, pattern) // which fails only for a bad pattern
		for _, name := range names {
			data, err := fs.ReadFile(tree, name)
			if err != nil {
				return nil, err
			}
			files = append(files, file{name, plain, data})
		}
	}
	return files, nil
}

func completions(root *cobra.Command) (map[string][]byte, error) {
	var bash, zsh, fish, powershell bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh),
		root.GenFishCompletion(&fish, true), root.GenPowerShellCompletionWithDesc(&powershell))
	return map[string][]byte{"bash": bash.Bytes(), "zsh": zsh.Bytes(), "fish": fish.Bytes(), "powershell": powershell.Bytes()}, err
}
