//go:build linux

package main

import (
	"bytes"
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manualRoot is the repository, to which pages' names are relative.
const manualRoot = "../.."

// manualPage is a Markdown file, in fenced blocks and the prose around them.
type manualPage struct {
	name   string
	blocks []fencedBlock
	// prose has the page's lines, with those of its blocks left empty.
	prose []string
}

type fencedBlock struct {
	// line is that of the first line inside the fence.
	line           int
	language, text string
}

func manualPages(t *testing.T) (pages []manualPage) {
	t.Helper()
	for _, pattern := range []string{"README.md", "*/README.md", "docs/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(manualRoot, pattern))
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			pages = append(pages, readManualPage(strings.TrimPrefix(path, manualRoot+"/")))
		}
	}
	return pages
}

func readManualPage(name string) manualPage {
	page, fenced := manualPage{name: name}, false
	for i, line := range strings.Split(contentOf(filepath.Join(manualRoot, name)), "\n") {
		page.prose = append(page.prose, "")
		if language, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); fence {
			if fenced = !fenced; fenced {
				page.blocks = append(page.blocks, fencedBlock{line: i + 2, language: language})
			}
		} else if fenced {
			page.blocks[len(page.blocks)-1].text += line + "\n"
		} else {
			page.prose[i] = line
		}
	}
	return page
}

var (
	codeSpan     = regexp.MustCompile("`([^`]+)`")
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

// hasAnchor names headings as GitHub does.
func (p manualPage) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.prose, func(line string) bool {
		words := strings.TrimSpace(notInAnchors.ReplaceAllString(strings.ToLower(line), ""))
		return strings.HasPrefix(line, "#") && strings.ReplaceAll(words, " ", "-") == anchor
	})
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, inREADME := manualPages(t), map[string]bool{}
	for _, page := range pages {
		for i, line := range page.prose {
			for _, link := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				if strings.Contains(link[1], "://") {
					continue
				}
				target := page.name
				file, anchor, _ := strings.Cut(link[1], "#")
				if file != "" {
					target = filepath.Join(filepath.Dir(page.name), file)
				}
				inREADME[target] = inREADME[target] || page.name == "README.md"
				if _, err := os.Stat(filepath.Join(manualRoot, target)); err != nil {
					t.Errorf("%s:%d: there is no %s", page.name, i+1, target)
				} else if anchor != "" && !readManualPage(target).hasAnchor(anchor) {
					t.Errorf("%s:%d: %s has no heading #%s", page.name, i+1, target, anchor)
				}
			}
		}
	}
	for _, page := range pages {
		if strings.HasPrefix(page.name, "docs/") && !inREADME[page.name] {
			t.Errorf("README.md has no link to %s", page.name)
		}
	}
}

// commandHelp is what a command's --help offers.
type commandHelp struct {
	flags       []string
	subcommands map[string]*commandHelp
}

var flagInHelp = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z][\w-]*)`)

// readHelp also adds the flags of the command, and of all below it, to a set.
func readHelp(g *grid, path []string, all map[string]bool) *commandHelp {
	text := g.ok(slices.Concat(path, []string{"--help"})...)
	help := &commandHelp{subcommands: map[string]*commandHelp{}}
	for _, names := range flagInHelp.FindAllStringSubmatch(text, -1) {
		help.flags, all[names[2]] = append(help.flags, names[1:]...), true
	}
	if strings.Contains(text, "[command]") {
		for line := range strings.Lines(g.ok(slices.Concat([]string{"__complete"}, path, []string{""})...)) {
			if name, _, ok := strings.Cut(line, "\t"); ok {
				help.subcommands[name] = readHelp(g, slices.Concat(path, []string{name}), all)
			}
		}
	}
	return help
}

var (
	// What is quoted or follows a # is no flag. A substitution inside quotes is still a command.
	inertText   = regexp.MustCompile(`\\\n|'[^'\n]*'|"(?:[^"$\n]|\$[^(])*"|(?m:(^|\s)#.*)`)
	commandEnd  = regexp.MustCompile(`\n|;|&|\s\|\s|\$\(|\)`)
	commandWord = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagWord    = regexp.MustCompile(`^\[?(--[a-z][\w-]*|-[a-z]\b)`)
)

// unknownIn returns the subcommands and flags that some shell gives to sheaf, and that sheaf lacks.
func (root *commandHelp) unknownIn(shell string) (unknown []string) {
	for _, command := range commandEnd.Split(inertText.ReplaceAllString(shell, " "), -1) {
		words := strings.Fields(strings.TrimPrefix(command, "$ "))
		start := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == "sheaf" })
		// Further on, as after ssh or useradd, the word is the program only if a command follows.
		if start < 0 || start+1 == len(words) || words[0] != "sheaf" && root.subcommands[words[start+1]] == nil {
			continue
		}
		help := root
		for _, word := range words[start+1:] {
			if word == "--" {
				break
			} else if flag := flagWord.FindStringSubmatch(word); flag != nil && !slices.Contains(help.flags, flag[1]) {
				unknown = append(unknown, flag[1])
			} else if next := help.subcommands[word]; next != nil {
				help = next
			} else if len(help.subcommands) > 0 && commandWord.MatchString(word) {
				unknown = append(unknown, word)
				break
			}
		}
	}
	return unknown
}

// foreignFlags are other programs' flags that a page names by themselves. "*" stands for any.
var foreignFlags = map[string]string{
	"docs/alternatives.md": "--pipe --link",
	"docs/gnu-parallel.md": "--colsep --header --timeout --halt --joblog --resume-failed --bar --sshlogin --transferfile --basefile --return",
	"docs/gridengine.md":   "--cluster --drmaa",
	"docs/install.md":      "*",
	"docs/parallel.md":     "--allow-run-as-root",
	"docs/performance.md":  "*",
	"docs/pilots.md":       "--cpus-per-task --mem --gres",
}

// TestManualNamesOnlyRealCommandsAndFlags covers prose, and the examples that cannot be run.
func TestManualNamesOnlyRealCommandsAndFlags(t *testing.T) {
	g, flags := newGrid(t), map[string]bool{}
	root := readHelp(g, nil, flags)
	equal(t, "what is wrong with a bad example", strings.Join(root.unknownIn(
		`x=$(sheaf worker begin) && ssh -x h sheaf run [--many 1] --tag \`+"\n"+`--require '--a' -z -- ls --all # --b`), " "), "begin --many -z")
	for _, page := range manualPages(t) {
		check := func(line int, unknown []string) {
			if len(unknown) > 0 {
				t.Errorf("%s:%d: sheaf has no %s there", page.name, line, strings.Join(unknown, " or "))
			}
		}
		for _, block := range page.blocks {
			for i, line := range strings.Split(block.text, "\n") {
				if strings.HasPrefix(line, "$ ") {
					check(block.line+i, root.unknownIn(line))
				}
			}
			if block.language == "sh" {
				check(block.line, root.unknownIn(block.text))
			}
		}
		foreign := strings.Fields(foreignFlags[page.name])
		for i, line := range page.prose {
			for _, span := range codeSpan.FindAllStringSubmatch(strings.ReplaceAll(line, `\|`, "|"), -1) {
				check(i+1, root.unknownIn(span[1]))
				if !strings.HasPrefix(span[1], "--") || slices.Contains(foreign, "*") {
					continue
				}
				for word := range strings.FieldsSeq(inertText.ReplaceAllString(span[1], " ")) {
					if flag := flagWord.FindString(word); strings.HasPrefix(flag, "--") && !flags[flag] && !slices.Contains(foreign, flag) {
						check(i+1, []string{flag})
					}
				}
			}
		}
	}
}

// TestManualsGoCompiles checks types only. Imports and variables that go unused are allowed.
func TestManualsGoCompiles(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it runs the go command")
	}
	files, checked := token.NewFileSet(), 0
	packages := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		export, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(string(bytes.TrimSpace(export)))
	})
	for _, page := range manualPages(t) {
		for _, block := range page.blocks {
			if block.language != "go" {
				continue
			}
			const head = `package main; import ("context"; "fmt"; "log"; "sheaf/client"; "sheaf/policy"; "sheaf/skeleton");`
			file, err := parser.ParseFile(files, "declarations", head+block.text, 0)
			if err != nil {
				file, err = parser.ParseFile(files, "statements", head+"func _(ctx context.Context) {"+block.text+"}", 0)
			}
			if err != nil {
				t.Fatalf("%s:%d: %v", page.name, block.line, err)
			}
			config := types.Config{Importer: packages, Error: func(err error) {
				if fault, ok := errors.AsType[types.Error](err); !ok || !fault.Soft {
					t.Errorf("%s:%d: %v", page.name, block.line, err)
				}
			}}
			_, _ = config.Check("main", files, []*ast.File{file}, nil) // config.Error has had them
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no Go in the manual")
	}
}
