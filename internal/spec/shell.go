package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ShellPath is the program that runs a --shell command.
const ShellPath = "/bin/sh"

// compileShell builds "sh -c SCRIPT sh VALUE...". Values are never pasted into
// the script: they are arguments, kept in variables, and each placeholder
// becomes a reference to one, quoted to suit the place where it stands.
func (s *scope) compileShell(t Template) (command []Template, risky bool, err error) {
	if !t.Varies() {
		return []Template{Literal(ShellPath), Literal("-c"), t}, false, nil
	}
	places, err := locate(t)
	if err != nil {
		return nil, false, err
	}
	var head, body strings.Builder
	var values []Template
	for _, part := range t {
		if part.literal() {
			body.WriteString(part.Text)
			continue
		}
		at := places[len(values)]
		values = append(values, Template{part})
		name := fmt.Sprintf("_sheaf%d", len(values))
		fmt.Fprintf(&head, "%s=${%d}; ", name, len(values))
		risky = risky || at.inScript && s.isListed(part)
		reference, err := s.reference(name, part, at)
		if err != nil {
			return nil, false, err
		}
		body.WriteString(reference)
	}
	if _, err := parseScript(body.String()); err != nil {
		return nil, false, errors.New("a placeholder stands where the shell takes no value, as in the name of a variable or a function: " +
			"move it, or double the braces for literal ones")
	}
	script := head.String() + "set --; " + body.String()
	return append([]Template{Literal(ShellPath), Literal("-c"), Literal(script), Literal("sh")}, values...), risky, nil
}

func (s *scope) reference(name string, part Part, at place) (string, error) {
	if at.escaped {
		return "", errors.New("a placeholder follows a backslash: remove the backslash, or double the braces for literal ones")
	}
	switch at.quoting {
	case doubleQuoted:
		return "${" + name + "}", nil
	case singleQuoted:
		return `'"${` + name + `}"'`, nil
	case arithmetic:
		if slices.ContainsFunc(part.Columns, func(column int) bool { return !s.numeric[column] }) {
			return "", errors.New("a placeholder stands in shell arithmetic, which would run its text as code: " +
				"only {#} and the numbers of a range may")
		}
		return "${" + name + "}", nil
	case verbatim:
		return "", errors.New("a placeholder stands in a quoted here-document or in $'...', where it cannot be quoted safely: " +
			"move it outside, or read $SHEAF_ITEM")
	default:
		return `"${` + name + `}"`, nil
	}
}
