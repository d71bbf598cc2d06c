package scenario

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"sheaf/internal/lab/model"
)

const (
	maxShards = 10_000
	// maxInput keeps the sum of an input's shards within an integer.
	maxInput = 100e12
)

var (
	inputSize = unit{want: "a size with its unit, up to 100TB, or a name under inputs", parse: parseBytes, most: maxInput}
	shardSize = unit{want: "a size from 1B to 100TB", parse: parseBytes, least: 1, most: maxInput}
	space     = unit{want: "a size of at least 1B, such as 20GB", parse: parseBytes, least: 1, most: 1 << 60}
)

// inputs are those that a scenario names.
type inputs map[string]model.Input

func readInputs(v value) inputs {
	named := inputs{}
	for _, entry := range v.entries() {
		if first, _ := utf8.DecodeRuneInString(entry.key); !unicode.IsLetter(first) { // or it could be taken for a size
			entry.fail("the name of an input must begin with a letter, and %.60q does not", entry.key)
		}
		input := model.Input{Name: entry.key}
		if entry.scalar() {
			input.Bytes = entry.in(shardSize)
		} else {
			entry.allow("size", "shards")
			input.Bytes, input.Shards = entry.need("size").in(shardSize), entry.get("shards").whole(1, maxShards)
		}
		named[entry.key] = input
	}
	return named
}

// read takes a name or a size.
func (named inputs) read(v value) model.Input {
	if v.scalar() {
		if input, found := named[v.node.Value]; found {
			return input
		}
	}
	return model.Input{Bytes: v.in(inputSize)}
}

// list takes a list of names.
func (named inputs) list(v value) (list []model.Input) {
	for _, item := range v.list("an item of " + v.key) {
		input, found := named[item.text()]
		if !found {
			item.must("a name under inputs")
		}
		list = append(list, input)
	}
	return list
}

// checkUse notes which of the keys about inputs have an effect in a case.
func (named inputs) checkUse(root value, c *Case) {
	for _, entry := range root.get("inputs").entries() {
		uses := func(g *jobs) bool { return g.input.Name == entry.key || g.each.Name == entry.key }
		holds := func(g *workers) bool { return slices.Contains(g.cached, named[entry.key]) }
		root.get("inputs").usedIf(entry.key, slices.ContainsFunc(c.jobs, uses) || slices.ContainsFunc(c.pool, holds), "a job has it as its input or task-input")
	}
	const when = "a job has an input or a task-input"
	some := slices.ContainsFunc(c.jobs, func(g *jobs) bool { return g.input.Bytes+g.each.Bytes > 0 })
	root.get("network").usedIf("peers", some, when)
	if c.pool != nil {
		all, _ := groups(root.get("pool"))
		for _, group := range all {
			for _, key := range []string{"listen", "input-cache", "cached"} {
				group.usedIf(key, some, when)
			}
		}
	}
}
