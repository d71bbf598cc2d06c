package config

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/units"
)

// reader reads values, and keeps the first error.
type reader struct {
	Config
	teams map[string][]string
	err   error
}

func (r *reader) fail(n *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...))
	}
}

func empty(n *yaml.Node) bool { return n.Tag == "!!null" }

// entries yields the keys and values of a map, until there is an error.
func (r *reader) entries(n *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	if n.Kind != yaml.MappingNode && !empty(n) {
		r.fail(n, "%s needs keys with values, such as `name: value`, and no dashes", what)
	}
	return func(yield func(_, _ *yaml.Node) bool) {
		for pair := range slices.Chunk(n.Content, 2) {
			if r.err != nil || !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// field is a key, and what reads its value.
type field struct {
	key  string
	read func(*yaml.Node)
}

// fields reads a map, in the order of the fields. A key without a value counts as left out.
func (r *reader) fields(n *yaml.Node, what string, fields ...field) {
	keys, values := make([]string, len(fields)), make([]*yaml.Node, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	for key, value := range r.entries(n, what) {
		if i := slices.Index(keys, key.Value); i >= 0 {
			values[i] = value
		} else {
			r.fail(key, "the key %s is unknown here (%s has: %s)", key.Value, what, strings.Join(keys, ", "))
		}
	}
	for i, value := range values {
		if value != nil && !empty(value) && r.err == nil {
			fields[i].read(value)
		}
	}
}

func (r *reader) text(n *yaml.Node, what string) string {
	if n.Kind != yaml.ScalarNode || empty(n) || n.Value == "" {
		r.fail(n, "%s needs one value", what)
	}
	return n.Value
}

func (r *reader) oneOf(n *yaml.Node, what string, words []string) string {
	word := r.text(n, what)
	if !slices.Contains(words, word) {
		r.fail(n, "%s is %q, and must be one of: %s", what, word, strings.Join(words, ", "))
	}
	return word
}

// list takes a lone value for a list of one. It is never nil.
func (r *reader) list(n *yaml.Node, what string, check func(*yaml.Node)) []string {
	items, texts := []*yaml.Node{n}, []string{}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	for _, item := range items {
		if texts = append(texts, r.text(item, "each of "+what)); strings.ContainsAny(item.Value, ", \t") {
			r.fail(item, "%q is no name: write a list as [one, two]", item.Value)
		}
		check(item)
	}
	return texts
}

func (r *reader) number(n *yaml.Node, what string, low, high float64) float64 {
	value, err := strconv.ParseFloat(r.text(n, what), 64)
	if err != nil || math.IsNaN(value) {
		r.fail(n, "%s is %q, and must be a number, such as 2 or 1.5", what, n.Value)
	} else if value < low || value > high {
		r.fail(n, "%s must be from %.0f to %.0f", what, max(low, 0), high)
	}
	return value
}

func (r *reader) whole(n *yaml.Node, what string, low, high int) int {
	value, err := strconv.Atoi(r.text(n, what))
	if err != nil || value < low || value > high {
		r.fail(n, "%s must be a whole number from %d to %d", what, low, high)
	}
	return value
}

func (r *reader) duration(n *yaml.Node, what string) time.Duration {
	d, err := units.Duration(r.text(n, what))
	if err != nil || d == 0 {
		r.fail(n, "%s must be a positive duration, such as 90s, 1h30m or 2d", what)
	}
	return d
}

func (r *reader) flag(n *yaml.Node, what string) (value bool) {
	if n.Decode(&value) != nil {
		r.fail(n, "%s must be true or false", what)
	}
	return value
}
