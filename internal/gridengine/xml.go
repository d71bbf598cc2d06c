package gridengine

import (
	"encoding/xml"
	"fmt"
	"strings"
)

// tree writes XML as Grid Engine lays it out, since clients also read it line by line.
type tree struct {
	*call
	depth int
}

const schemas = "http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/"

func (c *call) document(root, schema string, content func(*tree)) {
	x := &tree{call: c}
	c.printf("<?xml version='1.0'?>\n")
	x.branch(fmt.Sprintf(`%s  xmlns:xsd="%s%s"`, root, schemas, schema), func() { content(x) })
}

func escaped(value any) string {
	var text strings.Builder
	_ = xml.EscapeText(&text, []byte(fmt.Sprint(value))) // a builder does not fail
	return text.String()
}

// branch writes an element that has others. Its tag may have attributes.
func (x *tree) branch(tag string, content func()) {
	name, _, _ := strings.Cut(tag, " ")
	x.printf("%*s<%s>\n", 2*x.depth, "", tag)
	x.depth++
	content()
	x.depth--
	x.printf("%*s</%s>\n", 2*x.depth, "", name)
}

// leaves writes an element for each pair of a tag and a value.
func (x *tree) leaves(pairs ...any) {
	for i := 0; i < len(pairs); i += 2 {
		name, _, _ := strings.Cut(fmt.Sprint(pairs[i]), " ")
		x.printf("%*s<%s>%s</%s>\n", 2*x.depth, "", pairs[i], escaped(pairs[i+1]), name)
	}
}

// optional writes a leaf unless it is empty.
func (x *tree) optional(tag, value string) {
	if value != "" {
		x.leaves(tag, value)
	}
}

// list writes, unless there are no items, an element with one inside for each.
func list[T any](x *tree, tag, itemTag string, items []T, content func(T)) {
	if len(items) > 0 {
		x.branch(tag, func() {
			for _, item := range items {
				x.branch(itemTag, func() { content(item) })
			}
		})
	}
}
