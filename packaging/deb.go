package main

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"sheaf/internal/cli"
)

//go:embed debian systemd
var embedded embed.FS

func embeddedFile(dir, name string, mode fs.FileMode) file {
	data, err := embedded.ReadFile(dir + "/" + name)
	if err != nil {
		panic(err)
	}
	return file{name, mode, data}
}

func units() []file {
	return []file{embeddedFile("systemd", "sheaf-server.service", plain), embeddedFile("systemd", "sheaf-worker.service", plain)}
}

// environmentFiles will hold tokens.
func environmentFiles() []file {
	return []file{embeddedFile("systemd", "server.env", secret), embeddedFile("systemd", "worker.env", secret)}
}

// deb has dpkg-deb pack a directory. A quick one is not compressed.
func deb(c *contents, quick bool) (file, error) {
	packed := file{name: fmt.Sprintf("sheaf_%s_%s.deb", cli.Release, c.arch()), mode: plain}
	dir, err := os.MkdirTemp("", "sheaf-deb-")
	if err != nil {
		return packed, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	root, out, files := filepath.Join(dir, "root"), filepath.Join(dir, packed.name), installedFiles(c)
	if err := stage(root, slices.Concat(files, controlFiles(c, files))); err != nil {
		return packed, err
	}
	compression := "-Zxz" // which every dpkg reads
	if quick {
		compression = "-Znone"
	}
	env := []string{fmt.Sprint("SOURCE_DATE_EPOCH=", c.time.Unix())} // to which it clamps the files' times
	if _, err := c.output(env, "dpkg-deb", "--build", "--root-owner-group", compression, root, out); err != nil {
		return packed, err
	}
	packed.data, err = os.ReadFile(out)
	return packed, err
}

func installedFiles(c *contents) []file {
	changelog := fill(embeddedFile("debian", "changelog", plain), c, 0)
	return slices.Concat(
		under("etc/sheaf", environmentFiles()...),
		under("lib/systemd/system", units()...),
		under("usr/bin", c.program),
		under("usr/share",
			file{"bash-completion/completions/sheaf", plain, c.completions["bash"]},
			file{"fish/vendor_completions.d/sheaf.fish", plain, c.completions["fish"]},
			file{"zsh/vendor-completions/_sheaf", plain, c.completions["zsh"]},
			file{"lintian/overrides/sheaf", plain, embeddedFile("debian", "lintian-overrides", plain).data}),
		under("usr/share/doc/sheaf", slices.Concat(c.docs, compressed(changelog, c.notices), []file{embeddedFile("debian", "copyright", plain)})...),
		under("usr/share/man/man1", compressed(c.manual...)...),
	)
}

func controlFiles(c *contents, installed []file) []file {
	conffiles, sums, kib := file{name: "conffiles", mode: plain}, file{name: "md5sums", mode: plain}, 0
	for _, f := range installed {
		if kib += (len(f.data) + 1023) / 1024; strings.HasPrefix(f.name, "etc/") {
			conffiles.data = fmt.Appendf(conffiles.data, "/%s\n", f.name)
		} else {
			sums.data = fmt.Appendf(sums.data, "%x  %s\n", md5.Sum(f.data), f.name)
		}
	}
	return under("DEBIAN", fill(embeddedFile("debian", "control", plain), c, kib), conffiles, sums,
		embeddedFile("debian", "postinst", executable), embeddedFile("debian", "prerm", executable), embeddedFile("debian", "postrm", executable))
}

// fill completes an embedded template, which is known to be right.
func fill(f file, c *contents, installedKiB int) file {
	var out bytes.Buffer
	err := template.Must(template.New(f.name).Option("missingkey=error").Parse(string(f.data))).Execute(&out, map[string]any{
		"Version": cli.Release, "Commit": c.commit, "Architecture": c.arch(), "InstalledSize": installedKiB,
		"Maintainer": c.maintainer, "Date": c.time.Format(time.RFC1123Z),
	})
	if err != nil {
		panic(err)
	}
	return file{f.name, f.mode, out.Bytes()}
}

func compressed(files ...file) (out []file) {
	for _, f := range files {
		out = append(out, file{f.name + ".gz", f.mode, gzipOf(f.data, gzip.BestCompression)})
	}
	return out
}

// stage writes files with their modes, whatever the umask.
func stage(root string, files []file) error {
	for _, f := range files {
		path := filepath.Join(root, f.name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), executable), os.WriteFile(path, f.data, f.mode), os.Chmod(path, f.mode)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, executable)
	})
}
