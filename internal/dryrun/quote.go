package dryrun

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"sheaf/internal/spec"
)

// plain reports whether a word means itself to a shell, unless it is a command's first.
func plain(word string) bool {
	return word != "" && word[0] != '=' && !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./+,:@%=", r)
	})
}

// printable reports whether a terminal shows a text, and does not act on it.
func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// appendQuoted writes a word between single quotes, and what is not printable as $'\n' does.
func appendQuoted(line []byte, word string) []byte {
	if printable(word) {
		return append(append(append(line, '\''), strings.ReplaceAll(word, "'", `'\''`)...), '\'')
	}
	line = append(line, "$'"...)
	for len(word) > 0 {
		_, size := utf8.DecodeRuneInString(word)
		if i := strings.IndexByte("\n\t\r\\'", word[0]); i >= 0 {
			line = append(line, '\\', `ntr\'`[i])
		} else if printable(word[:size]) {
			line = append(line, word[:size]...)
		} else {
			size, line = 1, fmt.Appendf(line, `\%03o`, word[0])
		}
		word = word[size:]
	}
	return append(line, '\'')
}

func special(word string) bool { return syntax.IsKeyword(word) || strings.Contains(word, "=") }

func appendCommand(line []byte, args []string) []byte {
	for i, arg := range args {
		if i > 0 {
			line = append(line, ' ')
		}
		if plain(arg) && (i > 0 || !special(arg)) {
			line = append(line, arg...)
		} else {
			line = appendQuoted(line, arg)
		}
	}
	return line
}

// script is a --shell command as it was typed. A task gets its values as the shell's arguments, which
// reads badly, so they are shown in their places wherever that is sure to mean the same.
type script []place

type place struct {
	text spec.Template
	// literal text is shown as it is. A value may be if it is plain, and its place loose: nothing
	// beside it could combine with it. It may be quoted if its place is outside any quotes.
	literal, loose, outside bool
}

var (
	mayQuote    = regexp.MustCompile("['\"`\\\\#]|<<|\\(\\(|\\$[{\\[]")
	bindsBefore = regexp.MustCompile(`(\$\w*|[~&]|\{[^\s}]*)$`)
	bindsAfter  = regexp.MustCompile(`^\w*[<>=(]`)
)

// changesShell matches what may outlast a script's end in the shell that runs it.
var changesShell = regexp.MustCompile(`(^|[;&|{]|\b(if|while|until|then|else|do)\s)\s*` +
	`((cd|exit|exec|export|readonly|set|unset|trap|umask|ulimit|alias|eval|source|\.)([\s;]|$)|\w+=)`)

// enclose puts a script in a subshell if it has several lines, or could affect the next task's.
func enclose(text string) string {
	switch {
	case !strings.Contains(text, "\n") && !changesShell.MatchString(text):
		return text
	case strings.ContainsAny(text, "\n#"): // a comment or a here-document would swallow the bracket
		return "(\n" + text + "\n)"
	}
	return "( " + text + " )"
}

func newScript(text string, sources spec.Sources) (s script, _ error) {
	t, err := spec.Parse(text, sources)
	before := ""
	for i, part := range t {
		p := place{text: spec.Template{part}}
		if p.literal = !p.text.Varies(); p.literal {
			before += part.Text
		} else {
			p.loose = !bindsBefore.MatchString(before) && (i+1 == len(t) || !bindsAfter.MatchString(t[i+1].Text))
			p.outside = !mayQuote.MatchString(before) && !strings.HasSuffix(before, "$")
		}
		s = append(s, p)
	}
	if !printable(strings.NewReplacer("\n", "", "\t", "").Replace(before)) {
		return nil, err
	}
	return s, err
}

// fill appends the script with a task's values, and reports whether they all had a place.
func (s script) fill(line []byte, index int64, values []string) ([]byte, bool) {
	for _, p := range s {
		switch text := p.text.Expand(index, values); {
		case p.literal, p.loose && plain(text) && !special(text):
			line = append(line, text...)
		case p.outside:
			line = appendQuoted(line, text)
		default:
			return line, false
		}
	}
	return line, s != nil
}
