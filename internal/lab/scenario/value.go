package scenario

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v3"

	"sheaf/internal/lab/traces"
	"sheaf/internal/units"
)

// value is a part of a scenario, which may be absent. Its readers return a zero for what is
// absent or wrong, and the loader keeps the first error, so that callers need no checks.
type value struct {
	l    *loader
	key  string
	node *yaml.Node
}

func (v value) given() bool { return v.node != nil }

func (v value) is(kind yaml.Kind) bool { return v.given() && v.node.Kind == kind }

func (v value) origin() string { return fmt.Sprintf("%s line %d", v.l.path, v.node.Line) }

func (v value) fail(format string, args ...any) {
	if v.l.err == nil {
		v.l.err = fmt.Errorf("%s: line %d: %w", v.l.path, v.node.Line, fmt.Errorf(format, args...))
	}
}

// must refuses the value, saying what it has to be.
func (v value) must(be string) {
	is := fmt.Sprintf("is %.60q", v.node.Value)
	switch {
	case isNull(v.node):
		is = "has no value"
	case v.is(yaml.SequenceNode) && len(v.node.Content) == 0:
		is = "is an empty list"
	case v.is(yaml.SequenceNode):
		is = "is a list"
	case v.is(yaml.MappingNode):
		is = "has keys of its own"
	}
	v.fail("%s %s, and must be %s", v.key, is, be)
}

// entries are the values of a map, in order.
func (v value) entries() (all []value) {
	if v.is(yaml.MappingNode) {
		for pair := range slices.Chunk(v.node.Content, 2) {
			all = append(all, value{v.l, pair[0].Value, pair[1]})
		}
	} else if v.given() {
		v.must("keys with values")
	}
	return all
}

// allow makes sure that the value is a map with no other keys than these.
func (v value) allow(keys ...string) {
	for i, entry := range v.entries() {
		if !slices.Contains(keys, entry.key) {
			value{v.l, "", v.node.Content[2*i]}.fail("%s has no key %.60q: its keys are %s", v.key, entry.key, english.WordSeries(keys, "and"))
		}
	}
}

func (v value) get(key string) value {
	if v.is(yaml.MappingNode) {
		for pair := range slices.Chunk(v.node.Content, 2) {
			if pair[0].Value == key {
				return value{v.l, key, pair[1]}
			}
		}
	}
	return value{v.l, key, nil}
}

// need is get for a key that the map must have, if the map itself is given.
func (v value) need(key string) value {
	entry := v.get(key)
	if v.given() && !entry.given() {
		v.fail("%s needs the key %s", v.key, key)
	}
	return entry
}

// refuse fails if the map has any of the keys.
func (v value) refuse(why string, keys ...string) {
	for _, key := range keys {
		if entry := v.get(key); entry.given() {
			entry.fail("%s %s", key, why)
		}
	}
}

// list returns the items of a list that is not empty, which messages will call each.
func (v value) list(each string) (items []value) {
	if v.is(yaml.SequenceNode) && len(v.node.Content) > 0 {
		for _, node := range v.node.Content {
			items = append(items, value{v.l, each, node})
		}
	} else if v.given() {
		v.must("a list with at least one item, as [a, b] or as lines that begin with -")
	}
	return items
}

func (v value) scalar() bool { return v.is(yaml.ScalarNode) && !isNull(v.node) }

func (v value) text() string {
	if v.scalar() {
		return v.node.Value
	} else if v.given() {
		v.must("text")
	}
	return ""
}

func (v value) word(choices ...string) string {
	if v.scalar() && slices.Contains(choices, v.node.Value) {
		return v.node.Value
	} else if v.given() {
		v.must(english.WordSeries(choices, "or"))
	}
	return ""
}

// on reads a switch, in any of YAML's spellings.
func (v value) on() (on bool) {
	if v.given() && (!v.scalar() || v.node.Decode(&on) != nil) {
		v.must("on or off")
	}
	return on
}

// off reads a switch that is on by default.
func (v value) off() bool { return v.given() && !v.on() }

func (v value) in(u unit) float64 {
	if !v.given() {
		return 0
	}
	n, ok := u.read(v.node.Value)
	if !ok || !v.scalar() {
		v.must(u.want)
		return 0
	}
	return n
}

func (v value) whole(least, most int) int { return int(v.in(wholes(least, most))) }

// unit is a kind of quantity, and the values that it may take.
type unit struct {
	want        string
	parse       func(string) (float64, error)
	least, most float64
	whole       bool
}

func (u unit) read(text string) (float64, bool) {
	n, err := u.parse(strings.TrimSpace(text))
	return n, err == nil && n >= u.least && n <= u.most && (!u.whole || n == math.Trunc(n))
}

var (
	seconds = unit{want: "a duration such as 90s, 1h30m or 2d", parse: parseSeconds, most: traces.MaxNumber}
	period  = unit{want: "a duration of at least 100ms", parse: parseSeconds, least: minPeriod, most: traces.MaxNumber}
	size    = unit{want: "a size with its unit, such as 512MB or 4GiB", parse: parseBytes, most: 1 << 60}
	rate    = unit{want: "a bandwidth such as 100MB/s", parse: parseRate, least: 1, most: 1 << 60}
	plain   = unit{want: "a number from 0 to 1e12", parse: parseNumber, most: traces.MaxNumber}
	speed   = unit{want: "a number from 1e-6 to 1e12", parse: parseNumber, least: 1e-6, most: traces.MaxNumber}
	share   = unit{want: "a number from 0 to 1", parse: parseNumber, most: 1}
	sigma   = unit{want: "a number from 0 to 10", parse: parseNumber, most: 10}
)

func wholes(least, most int) unit {
	return unit{fmt.Sprintf("a whole number from %d to %d", least, most), parseNumber, float64(least), float64(most), true}
}

func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func parseSeconds(text string) (float64, error) {
	d, err := units.Duration(text)
	return float64(d) / 1e9, err
}

func parseBytes(text string) (float64, error) {
	n, err := units.Bytes(text)
	return float64(n), err
}

func parseRate(text string) (float64, error) {
	amount, ok := strings.CutSuffix(text, "/s")
	if !ok || strings.HasSuffix(amount, "b") { // 100Mb/s means bits
		return 0, errors.New("not bytes a second")
	}
	return parseBytes(amount)
}
