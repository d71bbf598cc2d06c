// Package config reads the administrator's configuration file, which tunes the policies and
// adds triggers to the default one.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/codec"
	"sheaf/policy"
)

const (
	version      = 1
	maxBytes     = 1 << 20
	maxTriggers  = 100
	maxQueueRoom = 1000
)

type file struct {
	Version    int `yaml:"version"`
	Reflective struct {
		Balance   at[float64] `yaml:"balance"`
		MaxMatch  at[float64] `yaml:"max-match"`
		QueueRoom at[float64] `yaml:"queue-room"`
	} `yaml:"reflective"`
	Triggers []struct {
		When    at[string] `yaml:"when"`
		While   at[string] `yaml:"while"`
		Use     at[string] `yaml:"use"`
		Because at[string] `yaml:"because"`
	} `yaml:"triggers"`
}

// at is a value with its line, which is 0 if it was not given.
type at[T any] struct {
	value T
	line  int
}

func (a *at[T]) UnmarshalYAML(node *yaml.Node) error {
	a.line = node.Line
	return node.Decode(&a.value)
}

// Apply returns the policies as the file at a path changes them. With no path they stay as they are.
func Apply(path string, policies []policy.Policy) ([]policy.Policy, error) {
	if path == "" {
		return policies, nil
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	f, err := parse(in)
	if err == nil {
		policies, err = f.apply(slices.Clone(policies))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return policies, nil
}

// The decoder names Go's types, which mean nothing to the reader.
var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type .*`)
	wrongKind  = regexp.MustCompile(`cannot unmarshal !!\w+ ?(.*) into .*`)
)

func parse(r io.Reader) (*file, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxBytes>>20)
	}
	f, decoder := &file{}, yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err = decoder.Decode(f)
	if f.Version > version {
		return nil, codec.CheckVersion("it", f.Version, version)
	}
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		text := unknownKey.ReplaceAllString(wrong.Errors[0],
			"the key $1 is unknown here (there are: reflective, with balance, max-match and queue-room; triggers, each with when, while, use and because)")
		return nil, errors.New(strings.Join(strings.Fields(wrongKind.ReplaceAllString(text, "the value $1 is of the wrong kind for its key (numbers have no quotes, and each trigger begins with a dash)")), " "))
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(err)
	}
	return f, checkEnd(decoder)
}

var plainly = strings.NewReplacer(
	"yaml: ", "",
	"found character that cannot start any token", "it has a tab for indentation, or a character such as ` or @ that needs quotes",
	"mapping values are not allowed in this context", "a colon is out of place: check the indentation here and on the line above",
)

func syntaxError(err error) error { return errors.New(plainly.Replace(err.Error())) }

// checkEnd refuses further documents, but for empty ones.
func checkEnd(decoder *yaml.Decoder) error {
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return syntaxError(err)
		case next.Content[0].Tag != "!!null":
			return fmt.Errorf("line %d: a second document begins, and the file holds one", next.Line)
		}
	}
}

func (f *file) apply(policies []policy.Policy) ([]policy.Policy, error) {
	find := func(name string) int {
		return slices.IndexFunc(policies, func(p policy.Policy) bool { return p.Name == name })
	}
	switch r := f.Reflective; {
	case r.Balance.line > 0 && !(r.Balance.value > 0):
		return nil, fmt.Errorf("line %d: balance must be more than 0", r.Balance.line)
	case r.MaxMatch.line > 0 && !(r.MaxMatch.value > 0):
		return nil, fmt.Errorf("line %d: max-match must be more than 0", r.MaxMatch.line)
	case r.QueueRoom.line > 0 && (r.QueueRoom.value < 1 || r.QueueRoom.value > maxQueueRoom || r.QueueRoom.value != math.Trunc(r.QueueRoom.value)):
		return nil, fmt.Errorf("line %d: queue-room must be a whole number from 1 to %d", r.QueueRoom.line, maxQueueRoom)
	case len(f.Triggers) > maxTriggers:
		return nil, fmt.Errorf("there are more than the limit of %d triggers", maxTriggers)
	}
	tuning := policy.Tuning{Balance: f.Reflective.Balance.value, MaxMatch: f.Reflective.MaxMatch.value, QueueRoom: int(f.Reflective.QueueRoom.value)}
	for _, p := range policy.Reflective(tuning) {
		policies[find(p.Name)] = p
	}
	usual := &policies[find(policy.Default)]
	all := triggers{otherwise: usual.Trigger}
	for i, t := range f.Triggers {
		if t.When.value == "" || t.Use.value == "" {
			return nil, fmt.Errorf("line %d: trigger %d needs both when and use", max(t.When.line, t.While.line, t.Use.line, t.Because.line, 1), i+1)
		}
		if at := find(t.Use.value); at < 0 || policies[at].GridOnly || t.Use.value == policy.Default {
			return nil, fmt.Errorf("line %d: a trigger cannot use %q: it can use any policy from `sheaf policies` but %s and the orders",
				t.Use.line, t.Use.value, policy.Default)
		}
		next, err := newTrigger(t.When, t.While, t.Use.value, t.Because.value)
		if err != nil {
			return nil, err
		}
		all.list = append(all.list, next)
	}
	usual.Trigger = all
	return policies, nil
}
