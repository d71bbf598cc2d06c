package jobfile

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sheaf/internal/spec"
)

var testKeys = Keys{
	"range": Single, "each": Single, "name": Single, "retries": Single, "time-limit": Single, "tag": Switch, "null": Switch,
	"param": Pairs, "env": Pairs, "output": List, "after": List, "after-each": List, "after-any": List, "input-from": List, "slots": FlagOnly,
}

// outline has a line for each job, in the order of service.
func outline(text string, flags ...Setting) string {
	f, err := Read(strings.NewReader(text), testKeys, flags)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, job := range f.Order {
		line := fmt.Sprintf("%s%q", job.Name, job.Command)
		for _, s := range job.Settings {
			line += fmt.Sprintf(" %s=%s", s.Key, s.Value)
		}
		if job.SourcesOf != nil {
			line += " like " + job.SourcesOf.Name
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a script":              {"command: |\n  a\n  b\n", `["a\nb"]`},
		"values stay as typed":  {"command: [echo, 010, no, null, 1.50, ~]\nrange: 01-10", `["echo" "010" "no" "null" "1.50" "~"] range=01-10`},
		"bare placeholders":     {"command: [cp, {}, {x}, {{y}}]\noutput: {}", `["cp" "{}" "{x}" "{{y}}"] output={}`},
		"a switch":              {"command: a\ntag: Yes\nnull: off", `["a"] tag=true null=false`},
		"pairs":                 {"command: a\nparam: {x: [1, 2], y: 3}\nenv:\n  A:\n  B: c", `["a"] param=x=1,2 param=y=3 env=A env=B=c`},
		"pairs as the flag has": {"command: a\nenv: [A=1, B]", `["a"] env=A=1 env=B`},
		"parents come first":    {"jobs:\n  b: {command: y, after: [a, 7]}\n  a: {command: x}", "a[\"x\"]\nb[\"y\"] after=a after=7"},
		"defaults": {
			"command: x\nretries: 1\nenv: {A: 1, B: 2}\noutput: o\njobs:\n  a: {retries: 2, env: {A: 3}, output: []}\n  b: {command: y}",
			"a[\"x\"] retries=2 env=A=3 env=B=2\nb[\"y\"] retries=1 env=A=1 env=B=2 output=o",
		},
		"a default dependency spares its job": {
			"command: x\nafter: a\njobs:\n  a: {tag: no}\n  b: {after: 7}", "a[\"x\"] tag=false\nb[\"x\"] after=a after=7",
		},
		"after-each takes the sources": {
			"command: x\njobs:\n  a: {range: 1-9}\n  b: {after-each: a}\n  c: {after-each: a, range: 1-2}",
			"a[\"x\"] range=1-9\nb[\"x\"] after-each=a like a\nc[\"x\"] after-each=a range=1-2",
		},
		"anchors": {"jobs:\n  a: &a {command: x, retries: 1}\n  b: {<<: *a, retries: 2}", "a[\"x\"] retries=1\nb[\"x\"] retries=2"},
	} {
		if got := outline(c.text); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestFlagsOverrideTheFileAndAddDependencies(t *testing.T) {
	got := outline("command: x\nretries: 1\nafter: 3\nparam: {a: 1, b: 2}",
		Setting{Key: "retries", Value: "5"}, Setting{Key: "after", Value: "4"}, Setting{Key: "param", Value: "a=9"})
	if want := `["x"] retries=5 after=3 param=a=9 param=b=2 after=4`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestRefusalsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                 "it is empty",
		"- a\n":                       "line 1: it must have keys with values",
		"version: 2\nnovelty: x":      "line 1: it is of version 2",
		"command: a\nversion: one":    "line 2: version must be 1",
		"range: 1-3":                  "line 1: the job needs the key command",
		"tag: no\ncommand: ' '":       "line 2: the command is empty",
		"command: a\nretrys: 1":       `line 2: there is no key "retrys": did you mean retries?`,
		"command: a\n--time_limit: 1": `line 2: there is no key "--time_limit": did you mean time-limit?`,
		"command: a\nneeds: b":        `line 2: there is no key "needs": did you mean after?`,
		"command: a\nzzz: b":          `line 2: there is no key "zzz": a job has command`,
		"command: a\nslots: 2":        "line 2: slots is no property of a job",
		"command: a\ntag: maybe":      "line 2: tag must be true or false",
		"command: a\nrange: [1, 2]":   "line 2: range takes one value",
		"command: a\noutput: #x":      "line 2: output has no value",
		"command: a\nparam: {x: []}":  "line 2: param x has no values",
		"command: a\nparam: {x: 1,2}": "line 2: param 2 has no value",
		"command: a\n---\ncommand: b": "line 2: a second document",
		"tag: no\ncommand: ! false":   "line 2: a value that begins with ! needs quotes",
		"command: &a [*a]":            "line 1: the anchor a contains itself",

		"command: a\noutput: {.}.txt":     "line 2: did not find expected key (it is not valid YAML: a placeholder",
		"command: a\noutput: *.txt":       "a value that begins with *",
		"tag: no\ncommand: echo a: b":     "line 2: mapping values are not allowed in this context (it is not valid YAML: put the whole value in quotes",
		"tag: no\ncommand: caf\xe9":       "line 2: it is not UTF-8",
		"jobs:\n\ta:\n\t\tcommand: x":     "line 2: found character that cannot start any token (it is not valid YAML, which is indented with spaces",
		"tag:\u00a0no\ncommand: x":        "a no-break space",
		"```yaml\ncommand: x\n```":        "remove the lines of ```",
		"jobs:\n  - command: x":           "line 2: jobs must give each job's name",
		"jobs:\n  a: echo":                "line 2: job a must have keys",
		"jobs:\n  12: {command: x}":       `line 2: a job cannot be called "12"`,
		"jobs:\n  a:\n    tag: no":        "line 2: job a needs the key command",
		"name: n\njobs: {a: {tag: no}}":   "line 1: a workflow has no key name",
		"jobs:\n  a: {x: 1}\n  a: {x: 2}": "line 3: a was already given on line 2",

		"command: x\njobs:\n  first: {tag: no}\n  b: {after: frist}": `line 4: after: there is no job "frist": did you mean first?`,
		"command: x\njobs:\n  a: {tag: no}\n  c:\n    after: a, b":   "line 5: after: there is no job \"a, b\": write several as a list",
		"command: x\njobs:\n  a:\n    after-any: a":                  "line 4: the jobs form a cycle: a waits for itself",

		"command: x\njobs:\n  z: {after: a}\n  a: {after: b}\n  b: {after-each: c}\n  c: {input-from: a}": "line 6: the jobs form a cycle: " +
			"c waits for a, which waits for b, which waits for c",
	} {
		if got := outline(text); !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	jobs := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf("  j%d: {tag: no}\n", i)
		}
		return "jobs:\n" + text
	}
	if _, err := Read(strings.NewReader("command: x\n"+jobs(spec.MaxJobs)), testKeys, nil); err != nil {
		t.Errorf("as many jobs as the limit: %v", err)
	}
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for want, text := range map[string]string{
		"line 1003: it has more than the limit of 1000 jobs": "command: x\n" + jobs(spec.MaxJobs+1),
		"it is over the limit of 4 MiB":                      strings.Repeat("#\n", maxBytes/2+1),
		"the jobs come to more than the limit of 32 MiB":     "command: " + strings.Repeat("x", 40_000) + "\n" + jobs(spec.MaxJobs),
		"counting each use of an alias":                      aliases,
	} {
		if got := outline(text); !strings.Contains(got, want) {
			t.Errorf("\n got %.200s\nwant %s", got, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "jobs:\n  é:\n    command: |\n      one\n      two\n    output: o\n  b:\n    command: three\n    after: é\n"
	const want = "é[\"one\\ntwo\"] output=o\nb[\"three\"] after=é"
	for name, save := range map[string]func(string) string{
		"plain":              func(s string) string { return s },
		"CRLF":               strings.NewReplacer("\n", "\r\n").Replace,
		"a byte-order mark":  func(s string) string { return "\ufeff" + s },
		"no last newline":    strings.TrimSpace,
		"tabs after colons":  strings.NewReplacer(": ", ":\t").Replace,
		"trailing blanks":    strings.NewReplacer(":\n", ": \t\n").Replace,
		"a document's marks": func(s string) string { return s + "...\n---\n" },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		if got := outline(save(text)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
		if got := outline(save(strings.Replace(text, "after", "afetr", 1))); !strings.HasPrefix(got, "line 9: ") {
			t.Errorf("%s: a mistake on line 9 gives: %s", name, got)
		}
	}
}
