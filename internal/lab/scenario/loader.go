package scenario

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/layout"
	"sheaf/policy"
)

// loader is the state of one Load.
type loader struct {
	path string
	// policies are those that a configuration may name and tune.
	policies []policy.Policy
	// layout is that of the case being read, or nil.
	layout *layout.Layout
	// err is the first error.
	err      error
	warnings []string
	// random says that something read since it was cleared depends on the seed.
	random bool
	// files has each trace that was read, by its key and path.
	files map[[2]string]any
	// idle has the keys that matter only under some condition, and whether any case met it.
	idle []condition
}

type condition struct {
	entry value
	when  string
	met   bool
}

func (l *loader) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(l.warnings, warning) {
			l.warnings = append(l.warnings, warning)
		}
	}
}

// usedIf notes whether a key of the map, if given, has an effect in this case. Cases may differ
// in that, so only a key that has none in any case is refused.
func (v value) usedIf(key string, met bool, when string) {
	if entry := v.get(key); entry.given() {
		v.l.idle = append(v.l.idle, condition{entry, when, met})
	}
}

func (l *loader) refuseIdle() {
	used := map[*yaml.Node]bool{}
	for _, c := range l.idle {
		used[c.entry.node] = used[c.entry.node] || c.met
	}
	for _, c := range l.idle {
		if !used[c.entry.node] {
			c.entry.fail("%s has no effect unless %s", c.entry.key, c.when)
		}
	}
}

// path is the name of a file, with $NAME and ${NAME} taken from the environment, and $$ for $.
func (v value) path() string {
	if v.text() == "" {
		v.must("the name of a file")
	}
	return os.Expand(v.text(), func(name string) string {
		if name == "$" {
			return name
		}
		set := os.Getenv(name)
		if set == "" {
			v.fail("%s needs the environment variable %s, which is not set", v.key, name)
		}
		return set
	})
}

// trace reads the file that a value names, once however many cases name it.
func trace[T any](v value, read func(path string) (T, error)) (result T, ok bool) {
	path := v.path()
	if v.l.err != nil {
		return result, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(v.l.path), path)
	}
	key := [2]string{v.key, path}
	if result, ok = v.l.files[key].(T); ok {
		return result, true
	}
	result, err := read(path)
	if err != nil {
		v.fail("%w", err)
		return result, false
	}
	v.l.files[key] = result
	return result, true
}

// table is trace for a value that may instead hold the lines of the table.
func table[T any](v value, read func(string) (T, error), parse func(io.Reader) (T, error)) (result T, ok bool) {
	if !v.scalar() {
		v.must("the name of a file, or | with the lines of a table below")
	}
	if !strings.Contains(strings.TrimSpace(v.node.Value), "\n") || v.l.err != nil {
		return trace(v, read)
	}
	// Empty lines in front give the rows their line numbers in the scenario.
	result, err := parse(strings.NewReader(strings.Repeat("\n", v.node.Line) + v.node.Value))
	if err != nil && strings.HasPrefix(err.Error(), "line ") {
		v.l.err = fmt.Errorf("%s: %w", v.l.path, err)
	} else if err != nil {
		v.fail("the table of %s: %w", v.key, err)
	}
	return result, err == nil
}
