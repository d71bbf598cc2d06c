// Package yamltree reads a user's YAML file as a tree of bounded size, whose values keep their
// lines and their text.
package yamltree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// valueBytes is the length of text that counts as one more value, so that aliases cannot
// multiply a long text either.
const valueBytes = 64

// Format describes a kind of file.
type Format struct {
	// MaxBytes is a whole number of MiB. MaxValues counts with aliases expanded.
	MaxBytes, MaxValues int
	// Holds says what one file holds, to whoever writes a second document.
	Holds string
	// Mend, if set, may change each node before its children are looked at.
	Mend func(*yaml.Node)
	// Hint, if set, is given a line that is not valid YAML, and returns the likely remedy or "".
	Hint func(line string) string
}

// Parse returns the file's one document, or nil if it has none. The tree has no aliases, merge
// keys or keys given twice, and its branches may be shared.
func (f Format) Parse(r io.Reader) (*yaml.Node, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(f.MaxBytes)+1))
	if err != nil {
		return nil, err
	} else if len(data) > f.MaxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", f.MaxBytes>>20)
	}
	documents, err := decode(data)
	switch {
	case err != nil:
		return nil, f.explain(data, err)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, fmt.Errorf("line %d: a second document begins, and a file holds %s", documents[1].Line, f.Holds)
	}
	root := documents[0].Content[0]
	e := expander{Format: f, sizes: map[*yaml.Node]int{}, tags: bareTags(data)}
	_, err = e.expand(root)
	return root, err
}

// decode returns the first two documents that are not empty.
func decode(data []byte) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(documents) < 2; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		top := &document.Content[0]
		if (*top).Kind == yaml.AliasNode { // of an earlier document
			*top = (*top).Alias
		}
		if (*top).Kind != yaml.ScalarNode || (*top).Tag != "!!null" {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

type position struct{ line, column int }

// bareTags finds each ! that stands alone. One that begins a value is a tag, which the decoder
// drops without a trace.
func bareTags(data []byte) map[position]bool {
	found, at := map[position]bool{}, position{1, 1}
	for i, r := range string(data) {
		if r == '!' && (i+1 == len(data) || strings.IndexByte(" \t\r\n", data[i+1]) >= 0) {
			found[at] = true
		}
		if at.column++; r == '\n' {
			at = position{at.line + 1, 1}
		}
	}
	return found
}

type expander struct {
	Format
	// sizes has the count of each anchor, and 0 for one that is being visited.
	sizes map[*yaml.Node]int
	tags  map[position]bool
}

// expand replaces aliases by what they stand for, and counts the values that result. It visits
// each anchor once.
func (e *expander) expand(n *yaml.Node) (int, error) {
	if size, seen := e.sizes[n]; seen && size == 0 {
		return 0, fmt.Errorf("line %d: the anchor %s contains itself", n.Line, n.Anchor)
	} else if seen {
		return size, nil
	}
	if e.tags[position{n.Line, n.Column}] || n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return 0, fmt.Errorf("line %d: a value that begins with ! needs quotes", n.Line)
	}
	if n.Tag == "!!null" && n.Kind != yaml.ScalarNode {
		return 0, fmt.Errorf("line %d: a list or a map cannot be !!null", n.Line)
	}
	if n.Anchor != "" {
		e.sizes[n] = 0
	}
	if e.Mend != nil {
		e.Mend(n)
	}
	total := 1 + len(n.Value)/valueBytes
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		size, err := e.expand(n.Content[i])
		if err != nil {
			return 0, err
		}
		if total += size; total > e.MaxValues {
			return 0, fmt.Errorf("line %d: it has more than the limit of %d values, counting each use of an alias", child.Line, e.MaxValues)
		}
	}
	if n.Anchor != "" {
		e.sizes[n] = total
	}
	if n.Kind == yaml.MappingNode {
		return total, resolveKeys(n)
	}
	return total, nil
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
			return fmt.Errorf("line %d: %s was already given on line %d", key.Line, cmp.Or(strings.TrimSpace(key.Value), "an empty key"), first)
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
