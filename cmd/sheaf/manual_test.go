//go:build linux

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"mvdan.cc/sh/v3/syntax"
)

// pagesNotFollowed have examples that are only checked for real commands and flags, and why.
var pagesNotFollowed = map[string]string{
	"docs/api.md":          "they need curl and jq, and TestExamplesOfTheAPI runs them",
	"docs/architecture.md": "diagrams, and commands that run tests",
	"docs/install.md":      "they build and install packages",
	"docs/performance.md":  "benchmarks",
	"docs/reliability.md":  "commands that run fault campaigns",
	"docs/skeletons.md":    "benchmarks",
}

// TestManualsExamples follows each page as a reader would, by its function in manualWalks. That must run
// or exempt every fenced example, so the text that is tested is always the page's own.
func TestManualsExamples(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		if pagesNotFollowed[page.name] != "" || len(page.blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(page.name), func(t *testing.T) {
			r := newManualReader(t, page)
			if walk := manualWalks[page.name]; walk != nil {
				walk(r)
			}
			for _, e := range r.left {
				t.Errorf("%s:%d: manualWalks neither runs nor exempts:\n%s", page.name, e.line, e.text)
			}
		})
	}
}

// manualExample is one command of an sh block, one after a "$ " in a plain block, or any other block whole.
type manualExample struct {
	line    int
	text    string
	command bool
	// transcript is set for a command after a "$ ", and shown is then all that it prints.
	transcript bool
	shown      string
}

// examples leaves out Go, which TestManualsGoCompiles has.
func (b fencedBlock) examples() (examples []manualExample, err error) {
	lines := slices.Collect(strings.Lines(b.text))
	switch {
	case b.language == "go":
	case b.language == "sh":
		script, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(b.text), "")
		if err != nil {
			return nil, err
		}
		taken := uint(0)
		for _, statement := range script.Stmts {
			if first, last := max(statement.Pos().Line()-1, taken), statement.End().Line(); first < last {
				examples = append(examples, manualExample{line: b.line + int(first), text: strings.Join(lines[first:last], ""), command: true})
				taken = last
			}
		}
	case strings.HasPrefix(b.text, "$ "):
		for i, line := range lines {
			if typed, ok := strings.CutPrefix(line, "$ "); ok {
				examples = append(examples, manualExample{line: b.line + i, text: typed, command: true, transcript: true})
			} else {
				examples[len(examples)-1].shown += line
			}
		}
	default:
		examples = []manualExample{{line: b.line, text: b.text}}
	}
	return examples, nil
}

// manualReader follows one page. Its methods name an example by how it begins, and take the first
// such that is left. Commands run in the home of its grid, which a walk may change.
type manualReader struct {
	*grid
	page string
	left []manualExample
	// swaps are pairs: what a page says, such as TOKEN, and what is typed in its place.
	swaps []string
	// varying matches what may differ between shown and real output.
	varying *regexp.Regexp
}

var (
	anyDuration  = regexp.MustCompile(`\b\d[\d.]*(ms|s|m|h)\w*`)
	anyFigure    = regexp.MustCompile(`\b\d[\d.,]*\w*( [KMG]i?B| B\b)?`)
	everyAddress = regexp.MustCompile(`listen :\d+`)
)

func newManualReader(t *testing.T, page manualPage) *manualReader {
	t.Helper()
	r := &manualReader{grid: newGrid(t), page: page.name, varying: anyDuration}
	for _, block := range page.blocks {
		examples, err := block.examples()
		if err != nil {
			t.Fatalf("%s:%d: %v", page.name, block.line, err)
		}
		r.left = append(r.left, examples...)
	}
	examples, err := filepath.Abs(filepath.Join(manualRoot, "examples"))
	r.must(err)
	r.must(os.Symlink(examples, r.path("examples")))
	r.unpackStandIns()
	r.launcher = []string{"env", "PATH=" + filepath.Join(r.root, "bin") + ":" + os.Getenv("PATH"), "SHEAF_PAUSE_DIR=" + r.root}
	return r
}

func (r *manualReader) unpackStandIns() {
	archive, err := txtar.ParseFile("testdata/manual/files.txtar")
	r.must(err)
	// A child that another test forked meanwhile would hold a program open, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, file := range archive.Files {
		path, mode := filepath.Join(r.root, file.Name), os.FileMode(0o600)
		if bytes.HasPrefix(file.Data, []byte("#!")) {
			mode = 0o700
		}
		r.must(os.MkdirAll(filepath.Dir(path), 0o700))
		r.must(os.WriteFile(path, file.Data, mode))
	}
}

func (r *manualReader) take(beginning string) manualExample {
	r.t.Helper()
	i := slices.IndexFunc(r.left, func(e manualExample) bool { return strings.HasPrefix(e.text, beginning) })
	if i < 0 {
		r.t.Fatalf("%s has no further example that begins with %q", r.page, beginning)
	}
	e := r.left[i]
	r.left = slices.Delete(r.left, i, i+1)
	return e
}

// exempt passes over examples that cannot be run here. A comment beside the call says why.
func (r *manualReader) exempt(beginnings ...string) {
	r.t.Helper()
	for _, beginning := range beginnings {
		r.take(beginning)
	}
}

// swap goes before all earlier ones.
func (r *manualReader) swap(said, typed string) {
	r.swaps = append([]string{said, strings.TrimSpace(typed)}, r.swaps...)
}

// enter starts a shell with an example between two pieces of script. Its variables are those that
// earlier examples left, and it listens only on loopback.
func (r *manualReader) enter(before string, e manualExample, after string) *process {
	r.t.Helper()
	typed := everyAddress.ReplaceAllString(strings.NewReplacer(r.swaps...).Replace(e.text), "listen 127.0.0.1:0")
	shell := *r.grid
	shell.launcher = slices.Concat(r.launcher, []string{"sh", "-aec", `[ ! -e ~/variables ] || . ~/variables; SHEAF_HOME=$1; ` + before + typed + after})
	return shell.start(r.home)
}

// try runs a command to its end, and compares what it prints with its transcript.
func (r *manualReader) try(beginning string) *process {
	r.t.Helper()
	e, before := r.take(beginning), ""
	if e.transcript {
		before = "exec 2>&1; "
	}
	p := r.enter(before, e, "status=$?; export -p >~/variables; exit $status")
	if p.wait(); e.transcript {
		r.compare(e.line, e.shown, p.stdout())
	}
	return p
}

// do runs commands that must succeed, and returns the stdout of the last.
func (r *manualReader) do(beginnings ...string) (stdout string) {
	r.t.Helper()
	for _, beginning := range beginnings {
		stdout = r.try(beginning).exits(0).stdout()
	}
	return stdout
}

// doUntil runs the commands that are left, in order, up to one that it leaves. With "" it runs them all.
func (r *manualReader) doUntil(beginning string) (stdout string) {
	r.t.Helper()
	for _, e := range slices.Clone(r.left) {
		if beginning != "" && strings.HasPrefix(e.text, beginning) {
			break
		} else if e.command {
			stdout += r.do(e.text)
		}
	}
	return stdout
}

// serve starts a command that keeps running, and waits for a phrase on its stderr.
func (r *manualReader) serve(beginning, ready string) *process {
	r.t.Helper()
	p := r.enter("exec env ", r.take(beginning), "")
	p.says(ready)
	return p
}

// save writes a block to a file in the working directory.
func (r *manualReader) save(beginning, name string) {
	r.t.Helper()
	r.write(name, r.take(beginning).text)
}

// shows checks that a block of output is a part of some real output.
func (r *manualReader) shows(beginning, output string) {
	r.t.Helper()
	e := r.take(beginning)
	r.compare(e.line, "...\n"+e.text+"...\n", output)
}

// compare allows for what varies, for the widths of columns, and for any lines in place of "...".
func (r *manualReader) compare(line int, shown, output string) {
	r.t.Helper()
	steady := func(text string) string {
		return strings.Join(strings.Fields(r.varying.ReplaceAllString(text, "N")), " ") + "\n"
	}
	var pattern, got string
	for text := range strings.Lines(shown) {
		if text == "...\n" {
			pattern += `(.*\n)*`
		} else {
			pattern += regexp.QuoteMeta(steady(text))
		}
	}
	for text := range strings.Lines(output) {
		got += steady(text)
	}
	if !regexp.MustCompile(`\A` + pattern + `\z`).MatchString(got) {
		r.t.Errorf("%s:%d shows:\n%s\nbut the output is:\n%s", r.page, line, shown, tail(output))
	}
}

// hasLabels checks output that is shown with made-up values: each line's first word must begin a real line.
func (r *manualReader) hasLabels(shown, output string) {
	r.t.Helper()
	for line := range strings.Lines(shown) {
		if label := strings.Fields(line)[0]; label != "..." {
			contains(r.t, "the output that "+r.page+" shows", "\n"+output, "\n"+label+" ")
		}
	}
}
