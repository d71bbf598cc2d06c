package scenario

import (
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/yamltree"
)

var format = yamltree.Format{
	MaxBytes: 16 << 20, MaxValues: 2_000_000, Holds: "one scenario: list variants under cases", Mend: rejoinCalls,
}

func parseYAML(r io.Reader) (*yaml.Node, error) {
	root, err := format.Parse(r)
	if err == nil && root == nil {
		err = errors.New("it is empty, and a scenario needs a pool and jobs")
	}
	return root, err
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// rejoinCalls mends {speed: uniform(0, 2)}, which YAML splits at the comma into a value
// "uniform(0" and a key "2)" with no value.
func rejoinCalls(n *yaml.Node) {
	if n.Kind != yaml.MappingNode || n.Style&yaml.FlowStyle == 0 {
		return
	}
	var out []*yaml.Node
	for rest := n.Content; len(rest) > 0; {
		key, value := rest[0], rest[1]
		rest = rest[2:]
		if value.Style == 0 && strings.Contains(value.Value, "(") {
			parts := []string{value.Value}
			for len(rest) > 0 && isNull(rest[1]) && rest[1].Value == "" && !strings.Contains(parts[len(parts)-1], ")") {
				parts, rest = append(parts, rest[0].Value), rest[2:]
			}
			value.Value = strings.Join(parts, ", ")
		}
		out = append(out, key, value)
	}
	n.Content = out
}

// patched returns base with the keys of patch replaced. Maps are patched key by key, and null
// removes a key. Both stay as they are, and values keep their lines.
func patched(base, patch *yaml.Node) *yaml.Node {
	if base == nil || base.Kind != yaml.MappingNode || patch.Kind != yaml.MappingNode {
		return patch
	}
	changes := map[string][]*yaml.Node{}
	for pair := range slices.Chunk(patch.Content, 2) {
		changes[pair[0].Value] = pair
	}
	out := *base
	out.Content = nil
	for pair := range slices.Chunk(base.Content, 2) {
		if change := changes[pair[0].Value]; change == nil {
			out.Content = append(out.Content, pair...)
		} else if delete(changes, pair[0].Value); !isNull(change[1]) {
			out.Content = append(out.Content, change[0], patched(pair[1], change[1]))
		}
	}
	for pair := range slices.Chunk(patch.Content, 2) {
		if changes[pair[0].Value] != nil { // a null that removes nothing stays, to be refused
			out.Content = append(out.Content, pair...)
		}
	}
	return &out
}
