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

	"github.com/dustin/go-humanize/english"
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
	t := &Table{Names: l.names, HeaderLine: l.headerLine, Titles: l.titles, rows: l.rows}
	return t, t.check("line")
}

// layout is one way to read a table.
type layout struct {
	data       []byte
	separator  rune
	spaced     bool // a space follows each separator, as people type
	headerLine int
	titles     int
	doubtLine  int // of a title that could also be the header of one column
	names      []string
	known      int  // how many of the used names the header has
	even       bool // the sampled rows are as wide as the header
}

func chooseLayout(data []byte, candidates []rune, used []string) (*layout, error) {
	layouts := make([]*layout, len(candidates))
	for i, separator := range candidates {
		layouts[i] = &layout{data: data, separator: separator}
		if layouts[i].findHeader(used); layouts[i].spaced {
			layouts[i].findHeader(used) // quotes after the spaces now count
		}
	}
	slices.SortStableFunc(layouts, func(a, b *layout) int { return slices.Compare(b.merit(), a.merit()) })
	best := layouts[0]
	switch {
	case best.names == nil:
		return nil, errors.Join(best.records(func(int, []string) bool { return true }), ErrEmpty)
	case len(layouts) > 1 && len(best.names) > 1 && slices.Equal(best.merit(), layouts[1].merit()):
		return nil, fmt.Errorf("both %q and %q could be its separator: add a first line such as sep=%c",
			best.separator, layouts[1].separator, best.separator)
	case best.doubtLine > 0:
		return nil, fmt.Errorf("line %d could be a title above the columns on line %d (%s), or the name of the only column: "+
			"use a column's name in the command, or remove the title", best.doubtLine, best.headerLine, strings.Join(best.names, ", "))
	}
	seen := map[string]bool{}
	for _, name := range best.names {
		if name != "" && seen[name] {
			return nil, fmt.Errorf("line %d: two columns are named %q", best.headerLine, name)
		}
		seen[name] = true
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
	header := max(slices.IndexFunc(sample, couldBeHeader), 0)
	if len(sample[0]) == 1 && slices.ContainsFunc(sample[header:], func(row []string) bool { return len(row) == 1 }) {
		header = 0 // one column, some of whose values hold this separator
	}
	l.known = countKnown(sample[header], used)
	for i, row := range sample {
		// One name in a row that is no fuller than the header is just a value.
		known, width := countKnown(row, used), filled(sample[header])
		if known > l.known && (known > 1 || i < header || width == 1 || filled(row) > width) {
			header, l.known = i, known
		}
	}
	l.headerLine, l.titles, l.names, l.doubtLine = lines[header], header, sample[header], 0
	// A note beside one value of a single column also looks like a header.
	below, single := sample[header+1:], func(row []string) bool { return !couldBeHeader(row) }
	sparse := slices.ContainsFunc(below, single) && (header > 1 || !slices.ContainsFunc(below, couldBeHeader))
	if l.known == 0 && header > 0 && (len(sample[0]) == 1 || sparse) {
		l.doubtLine = lines[0]
	}
	l.spaced = l.spaced || l.separator != '\t' && len(l.names) > 1 &&
		!slices.ContainsFunc(l.names[1:], func(name string) bool { return !strings.HasPrefix(name, " ") })
	for i, name := range l.names {
		l.names[i] = strings.TrimSpace(name)
	}
	l.even = err == nil && !slices.ContainsFunc(sample[header:], func(row []string) bool { return len(row) != len(l.names) })
	for len(l.names) > 1 && l.names[len(l.names)-1] == "" {
		l.names = l.names[:len(l.names)-1]
	}
}

// couldBeHeader tells a header from a title. A column of row numbers often has no
// name.
func couldBeHeader(row []string) bool { return filled(row) > 1 || len(row) == 2 && row[0] == "" }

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
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = l.separator, -1, l.spaced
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
			lenient.Comma, lenient.LazyQuotes, lenient.TrimLeadingSpace = l.separator, true, l.spaced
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
			ragged = fmt.Errorf("line %d has %s, but the header on line %d has %d (%s)",
				line, english.Plural(len(row), "cell", ""), l.headerLine, width, strings.Join(l.names, ", "))
			return false
		}
		return yield(line, row[:width])
	})
	return errors.Join(err, ragged)
}
