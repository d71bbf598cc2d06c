package items

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// sampleRows is how many rows decide a table's layout.
const sampleRows = 100

var separators = []rune{',', '\t', ';'}

// declared is the line with which Excel can be told, and tells, the separator.
var declared = regexp.MustCompile(`(?i)^"?sep=([^\r\n"])"?\r?\n`)

// ReadTable reads a table with a header, separated by commas, tabs or semicolons.
// Empty rows, and titles above the header, are dropped. The names that the command
// uses, if any, help to find the header and the separator.
func ReadTable(r io.Reader, used []string) (*Table, error) {
	data, err := load(r)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, '\n') < 0 { // as Excel saves for Macintosh
		data = bytes.ReplaceAll(data, []byte{'\r'}, []byte{'\n'})
	}
	candidates := separators
	if match := declared.FindSubmatch(data); match != nil {
		candidates = bytes.Runes(match[1])
		data = data[len(match[0])-1:] // an empty line, so that line numbers hold
	}
	l, err := chooseLayout(data, candidates, used)
	if err != nil {
		return nil, err
	}
	t := &Table{Names: l.names, rows: l.rows}
	return t, t.check("line")
}

// layout is one way to read a table.
type layout struct {
	data       []byte
	separator  rune
	headerLine int
	names      []string
	known      int  // how many of the used names the header has
	even       bool // the sampled rows are as wide as the header
}

func chooseLayout(data []byte, candidates []rune, used []string) (*layout, error) {
	layouts := make([]*layout, len(candidates))
	for i, separator := range candidates {
		layouts[i] = &layout{data: data, separator: separator}
		layouts[i].findHeader(used)
	}
	slices.SortStableFunc(layouts, func(a, b *layout) int { return slices.Compare(b.merit(), a.merit()) })
	best := layouts[0]
	switch {
	case best.names == nil:
		return nil, errors.Join(best.records(func(int, []string) bool { return true }), ErrEmpty)
	case len(layouts) > 1 && len(best.names) > 1 && slices.Equal(best.merit(), layouts[1].merit()):
		return nil, fmt.Errorf("both %q and %q could be its separator: add a first line such as sep=%c",
			best.separator, layouts[1].separator, best.separator)
	}
	for i, name := range best.names {
		if name != "" && slices.Contains(best.names[:i], name) {
			return nil, fmt.Errorf("line %d: two columns are named %q", best.headerLine, name)
		}
	}
	return best, nil
}

// merit ranks layouts. A table of one column is the last resort, or every ragged
// table would pass for one.
func (l *layout) merit() []int {
	even := 0
	if l.even {
		even = 1
	}
	return []int{l.known, min(len(l.names), 2), even}
}

// findHeader takes the row with the most of the used names. If there is none, it
// takes the first that has several cells, since a title has one.
func (l *layout) findHeader(used []string) {
	var sample [][]string
	var lines []int
	err := l.records(func(line int, row []string) bool {
		sample, lines = append(sample, row), append(lines, line)
		return len(sample) < sampleRows
	})
	if len(sample) == 0 {
		return
	}
	header := max(slices.IndexFunc(sample, func(row []string) bool { return filled(row) > 1 }), 0)
	if len(sample[0]) == 1 && slices.ContainsFunc(sample[header:], func(row []string) bool { return len(row) == 1 }) {
		header = 0 // one column, some of whose values hold this separator
	}
	l.known = countKnown(sample[header], used)
	for i, row := range sample {
		if known := countKnown(row, used); known > l.known {
			header, l.known = i, known
		}
	}
	l.headerLine, l.names = lines[header], sample[header]
	for i, name := range l.names {
		l.names[i] = strings.TrimSpace(name)
	}
	l.even = err == nil && !slices.ContainsFunc(sample[header:], func(row []string) bool { return len(row) != len(l.names) })
	for len(l.names) > 1 && l.names[len(l.names)-1] == "" {
		l.names = l.names[:len(l.names)-1]
	}
}

func countKnown(row, used []string) (n int) {
	for _, name := range used {
		if slices.ContainsFunc(row, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) }) {
			n++
		}
	}
	return n
}

func filled(row []string) (n int) {
	for _, cell := range row {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// records yields the rows that are not empty.
func (l *layout) records(yield func(line int, row []string) bool) error {
	reader := csv.NewReader(bytes.NewReader(l.data))
	reader.Comma, reader.FieldsPerRecord = l.separator, -1
	for start := int64(0); ; start = reader.InputOffset() {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		parse, _ := errors.AsType[*csv.ParseError](err)
		if errors.Is(err, csv.ErrBareQuote) {
			// A quote inside a cell, as in 5", means itself. Only this row is
			// read leniently: done for all, an unclosed quote would swallow rows.
			lenient := csv.NewReader(bytes.NewReader(l.data[start:reader.InputOffset()]))
			lenient.Comma, lenient.LazyQuotes = l.separator, true
			row, err = lenient.Read()
		}
		var line int
		switch {
		case err != nil && parse != nil:
			return fmt.Errorf("line %d: a quoted cell is not closed, or text follows its closing quote", parse.StartLine)
		case err != nil:
			return err
		case parse != nil:
			line = parse.StartLine
		default:
			line, _ = reader.FieldPos(0)
		}
		if filled(row) > 0 && !yield(line, row) {
			return nil
		}
	}
}

// rows yields the rows below the header.
func (l *layout) rows(yield func(line int, row []string) bool) error {
	var ragged error
	err := l.records(func(line int, row []string) bool {
		width := len(l.names)
		if line <= l.headerLine {
			return true
		}
		if len(row) < width || filled(row[width:]) > 0 {
			ragged = fmt.Errorf("line %d has %d cells, but the header on line %d has %d (%s)",
				line, len(row), l.headerLine, width, strings.Join(l.names, ", "))
			return false
		}
		return yield(line, row[:width])
	})
	return errors.Join(err, ragged)
}
