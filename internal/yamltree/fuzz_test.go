package yamltree

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/fuzztest"
)

var numbered = regexp.MustCompile(`^line [1-9]\d*: \S`)

// FuzzTree holds a tree to what its readers rely on.
func FuzzTree(f *testing.F) {
	for _, seed := range []string{
		"a: &x {b: 1, c: [2, ~]}\nd:\n  <<: [*x, {e: f}]\n  b: |\n    text\n", "&a [*a]", "a: ! b\n---\nc", "a: [\n\tb: 'c\n", "a: !!null [b]\n", "&a\n---\n*a", "?\n?\n", "\xff\xfea\x00:\x00",
	} {
		f.Add(seed)
	}
	format := Format{MaxBytes: 1 << 20, MaxValues: 1000, Holds: "one"}
	f.Fuzz(func(t *testing.T, text string) {
		root, ok := fuzztest.Parse(t, fuzztest.Words(text, fuzztest.YAML), func(text string) (*yaml.Node, error) {
			root, err := format.Parse(strings.NewReader(text))
			if err != nil && !numbered.MatchString(err.Error()) && len(text) < format.MaxBytes/2 {
				t.Fatalf("the error names no line: %v", err)
			}
			return root, err
		})
		if ok && root != nil && count(t, root) > format.MaxValues {
			t.Fatalf("it has %d values", count(t, root))
		}
	})
}

func count(t *testing.T, n *yaml.Node) int {
	if n.Kind == yaml.AliasNode || n.Line < 1 || n.Kind != yaml.ScalarNode && n.Tag == "!!null" {
		t.Fatalf("the tree has %+v", n)
	}
	total, keys := 1, []string{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if child.Kind != yaml.ScalarNode || child.Tag == "!!merge" || slices.Contains(keys, child.Value) {
				t.Fatalf("after %q, a map has the key %+v", keys, child)
			}
			keys = append(keys, child.Value)
		}
		total += count(t, child)
	}
	return total
}
