package dryrun

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// FuzzQuoting has a shell's parser read what is printed, which is never run. That must be one command, with
// the task's own arguments.
func FuzzQuoting(f *testing.F) {
	f.Add("rm", "it's a\n\x1b[2J\xff $x")
	f.Add("a=b", "~")
	f.Add("if", "{a,b}")
	f.Fuzz(func(t *testing.T, program, item string) {
		if item == "" || strings.Contains(program, "{") || strings.Contains(program+item, "\x00") {
			return
		}
		for want, job := range map[[2]string]Job{
			{program, item}:       each([]string{item}, false, program, "{}"),
			{"echo", item + ".x"}: each([]string{item}, true, "echo {}.x"),
		} {
			line := shown(t, job)
			if got := arguments(t, line); !printable(strings.TrimSuffix(line, "\n")) || got != nil && !slices.Equal(got, want[:]) {
				t.Fatalf("%q is printed as %q, which is read as %q", want, line, got)
			}
		}
	})
}

// arguments is nil for the built-in commands that the parser has a grammar for.
func arguments(t *testing.T, line string) []string {
	if first, _, _ := strings.Cut(line, " "); slices.Contains(strings.Fields("declare export let local nameref readonly typeset"), first) {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) != 1 {
		t.Fatalf("%q is not one command: %v", line, err)
	}
	call, _ := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if call == nil || call.Assigns != nil || file.Stmts[0].Redirs != nil {
		t.Fatalf("%q is no plain command", line)
	}
	words, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("HOME=/home")}, call.Args...)
	if err != nil {
		t.Fatal(err)
	}
	return words
}
