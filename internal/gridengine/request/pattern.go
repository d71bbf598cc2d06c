package request

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// This file reads Grid Engine's patterns: globs, joined by |, & and !, with parentheses.

const maxPattern = 4096

var errPattern = errors.New("is not a valid pattern")

// algebra builds something of a pattern.
type algebra[T any] struct {
	glob    func(string) T
	not     func(T) T
	and, or func(a, b T) T

	rest string
	err  error
}

func (a *algebra[T]) parse(pattern string) (T, error) {
	if a.rest = pattern; len(pattern) > maxPattern {
		a.rest = ""
	}
	value := a.either()
	if a.rest != "" || a.err != nil {
		return value, fmt.Errorf("%.100q %w", pattern, errPattern)
	}
	return value, nil
}

func (a *algebra[T]) take(token string) (found bool) {
	a.rest, found = strings.CutPrefix(a.rest, token)
	return found
}

func (a *algebra[T]) either() T {
	value := a.both()
	for a.take("|") {
		value = a.or(value, a.both())
	}
	return value
}

func (a *algebra[T]) both() T {
	value := a.one()
	for a.take("&") {
		value = a.and(value, a.one())
	}
	return value
}

func (a *algebra[T]) one() T {
	if a.take("!") {
		return a.not(a.one())
	} else if a.take("(") {
		value := a.either()
		if !a.take(")") {
			a.err = errPattern
		}
		return value
	}
	end := strings.IndexAny(a.rest+"|", "|&()")
	glob := a.rest[:end]
	if a.rest = a.rest[end:]; glob == "" {
		a.err = errPattern
	}
	return a.glob(glob)
}

var wildcards = regexp.MustCompile(`\[!?[\w-]+\]|[^*?[]+|.`)

// expression is a glob as a regular expression, without anchors.
func expression(glob string) string {
	return wildcards.ReplaceAllStringFunc(strings.ToValidUTF8(glob, "?"), func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case len(part) > 1 && part[0] == '[':
			return strings.Replace(part, "[!", "[^", 1)
		}
		return regexp.QuoteMeta(part)
	})
}

// Matcher tells the texts that a pattern matches. One that is not valid, as a job's name with parentheses
// may be, matches itself alone.
func Matcher(pattern string) func(text string) bool {
	type test = func(string) bool
	matches, err := (&algebra[test]{
		glob: func(glob string) test {
			re, err := regexp.Compile("^" + expression(glob) + "$")
			return func(text string) bool { return err == nil && re.MatchString(text) }
		},
		not: func(a test) test { return func(text string) bool { return !a(text) } },
		and: func(a, b test) test { return func(text string) bool { return a(text) && b(text) } },
		or:  func(a, b test) test { return func(text string) bool { return a(text) || b(text) } },
	}).parse(pattern)
	return func(text string) bool { return text == pattern || err == nil && matches(text) }
}

// condition writes a pattern as one of Sheaf's conditions on a worker, given that for a glob.
func condition(pattern string, glob func(string) string) (string, error) {
	text, err := (&algebra[string]{
		glob: glob,
		not:  func(a string) string { return "!(" + a + ")" },
		and:  func(a, b string) string { return "(" + a + " && " + b + ")" },
		or:   func(a, b string) string { return "(" + a + " || " + b + ")" },
	}).parse(pattern)
	if err != nil {
		return "", Rejected("%v", err)
	}
	return text, nil
}
