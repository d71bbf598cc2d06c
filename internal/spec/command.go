package spec

import (
	"path"
	"slices"
	"strings"
)

// NoPlaceholder is the warning for a command that seems to ignore its item.
const NoPlaceholder = "the command has no placeholder such as {}, so it sees its item only in $SHEAF_ITEM"

// Compile turns a command as typed into the templates of a process's
// arguments. Its warnings point at commands that will run, but probably not as
// meant.
func Compile(typed []string, shell bool, sources Sources) (command []Template, warnings []string, err error) {
	s := newScope(sources)
	args := typed
	if shell {
		args = []string{strings.Join(typed, " ")}
	}
	for _, arg := range args {
		t, err := s.parse(arg)
		if err != nil {
			return nil, nil, err
		}
		command = append(command, t)
	}
	if slices.Contains(s.listed, true) && !slices.ContainsFunc(command, Template.Varies) &&
		!strings.Contains(strings.Join(typed, " "), "SHEAF_") {
		warnings = append(warnings, NoPlaceholder)
	}
	risky := s.scriptHasListedText(typed, command)
	if shell {
		if command, risky, err = s.compileShell(command[0]); err != nil {
			return nil, nil, err
		}
	}
	if risky {
		warnings = append(warnings, "text from a file lands in the script of a shell's -c, of eval or of trap, where it can run as code: "+
			`use --shell, which quotes each value, and give such a script a variable, as in export f={}; trap 'rm "$f"' EXIT`)
	}
	return command, warnings, nil
}

// scriptHasListedText reports whether the script of a "sh -c" takes a value
// from a file.
func (s *scope) scriptHasListedText(typed []string, command []Template) bool {
	script := scriptArgument(typed)
	return script > 0 && script < len(command) && slices.ContainsFunc(command[script], s.isListed)
}

func (s *scope) isListed(part Part) bool {
	return slices.ContainsFunc(part.Columns, func(column int) bool { return s.listed[column] })
}

// scriptArgument finds the script in a command such as "env bash -ec SCRIPT",
// or returns 0.
func scriptArgument(args []string) int {
	inShell := false
	for i, arg := range args {
		switch {
		case slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh"}, path.Base(arg)):
			inShell = true
		case inShell && strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c"):
			return i + 1
		}
	}
	return 0
}
