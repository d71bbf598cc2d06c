package jobcmd

import (
	"io"
	"slices"
	"strings"

	"sheaf/internal/console"
	"sheaf/internal/items"
	"sheaf/internal/jobfile"
	"sheaf/internal/spec"
)

// tables reads each list and table once, however many jobs name it.
type tables struct {
	read map[tableKey]*items.Table
	// used has, by path, the names that the jobs of a file use. With those of the first alone, it could find another header.
	used map[string][]string
	warn func(format string, args ...any)
}

type tableKey struct {
	path        string
	table, null bool
}

func (a *app) newTables() tables {
	return tables{read: map[tableKey]*items.Table{}, used: map[string][]string{}, warn: a.Warn}
}

// expect notes the names that a job may take from a table.
func (t tables) expect(job *jobfile.Job) {
	texts := slices.Clone(job.Command)
	for _, s := range job.Settings {
		texts = append(texts, s.Value)
	}
	for job.SourcesOf != nil {
		job = job.SourcesOf
	}
	for _, s := range job.Settings {
		if s.Key == "table" {
			t.used[s.Value] = append(t.used[s.Value], spec.NamesIn(texts)...)
		}
	}
}

func (t tables) list(path string, null bool) (_ *items.Table, err error) {
	key := tableKey{path: path, null: null}
	if t.read[key] == nil {
		t.read[key], err = readFile(path, func(r io.Reader) (*items.Table, error) { return items.Lines(r, null) })
	}
	return t.read[key], err
}

// table finds the header by the names in some templates.
func (t tables) table(path string, templates []string) (*items.Table, error) {
	key := tableKey{path: path, table: true}
	if t.read[key] != nil {
		return t.read[key], nil
	}
	used := slices.Compact(slices.Sorted(slices.Values(slices.Concat(spec.NamesIn(templates), t.used[path]))))
	table, err := readFile(path, func(r io.Reader) (*items.Table, error) { return items.ReadTable(r, used) })
	// One row above several columns is a title. More, or one above a single column, may have been meant as tasks.
	if t.read[key] = table; err == nil && table.Titles >= min(len(table.Names), 2) {
		t.warn("%s: line %d is taken for the header (%.80s), which leaves out %s above it",
			fileName(path), table.HeaderLine, console.Inert(strings.Join(table.Names, ", ")), console.Count(int64(table.Titles), "row"))
	}
	return table, err
}
