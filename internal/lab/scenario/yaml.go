package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits of a scenario file. Values are counted with aliases expanded.
const (
	maxFileBytes = 16 << 20
	maxValues    = 2_000_000
)

// parseYAML returns the file's one document as a tree with no aliases or merge keys, in which
// branches may be shared.
func parseYAML(r io.Reader) (*yaml.Node, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxFileBytes>>20)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("it is empty, and a scenario needs a pool and jobs")
		case errors.Is(err, io.EOF):
			_, err = expand(root, map[*yaml.Node]int{})
			return root, err
		case err != nil:
			hint := ""
			if bytes.Contains(data, []byte("\n\t")) {
				hint = ", which is indented with spaces and not tabs"
			}
			return nil, fmt.Errorf("%s (it is not valid YAML%s)", strings.TrimPrefix(err.Error(), "yaml: "), hint)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins, and a file holds one scenario: list variants under cases", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// expand replaces aliases by what they stand for, and counts the values that result. It visits
// each anchor once: sizes has their counts, and 0 for one that is being visited.
func expand(n *yaml.Node, sizes map[*yaml.Node]int) (int, error) {
	if size, seen := sizes[n]; seen && size == 0 {
		return 0, fmt.Errorf("line %d: the anchor %s contains itself", n.Line, n.Anchor)
	} else if seen {
		return size, nil
	}
	if n.Anchor != "" {
		sizes[n] = 0
	}
	if n.Style&yaml.FlowStyle != 0 {
		rejoinCalls(n)
	}
	total := 1
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		size, err := expand(n.Content[i], sizes)
		if err != nil {
			return 0, err
		}
		if total += size; total > maxValues {
			return 0, fmt.Errorf("line %d: it has more than the limit of %d values, counting each use of an alias", child.Line, maxValues)
		}
	}
	if n.Anchor != "" {
		sizes[n] = total
	}
	if n.Kind == yaml.MappingNode {
		return total, resolveKeys(n)
	}
	return total, nil
}

// rejoinCalls mends {speed: uniform(0, 2)}, which YAML splits at the comma into a value
// "uniform(0" and a key "2)" with no value.
func rejoinCalls(n *yaml.Node) {
	if n.Kind != yaml.MappingNode {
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

// resolveKeys refuses a key that is given twice, and takes in the maps that << names.
func resolveKeys(n *yaml.Node) error {
	var own, inherited []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key must be a word", key.Line)
		} else if first, twice := lines[key.Value]; twice {
			return fmt.Errorf("line %d: %s was already given on line %d", key.Line, key.Value, first)
		}
		switch lines[key.Value] = key.Line; {
		case key.Tag != "!!merge":
			own = append(own, pair...)
		case pair[1].Kind == yaml.SequenceNode:
			inherited = pair[1].Content
		default:
			inherited = pair[1:]
		}
	}
	for _, from := range inherited {
		if from.Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: << needs keys and values to take in", from.Line)
		}
		for pair := range slices.Chunk(from.Content, 2) {
			if _, given := lines[pair[0].Value]; !given {
				own, lines[pair[0].Value] = append(own, pair...), pair[0].Line
			}
		}
	}
	n.Content = own
	return nil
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
