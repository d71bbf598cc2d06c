// Package items reads the files that give a job's tasks their values: lists and
// tables, as people really save them.
package items

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sheaf/internal/spec"
)

// Limits of one file.
const (
	maxBytes = 1 << 30
	maxRows  = 100_000_000
)

// load reads a whole file. A byte-order mark is dropped, and UTF-16 behind one
// becomes UTF-8. Any other bytes stay as they are.
func load(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err == nil && len(data) > maxBytes {
		err = fmt.Errorf("it is over the limit of %d GiB: split it", maxBytes>>30)
	}
	return data, err
}

// Lines reads an item from each line that is not empty, without its LF or CRLF. If
// null is set, items are instead separated by NUL bytes.
func Lines(r io.Reader, null bool) (*Table, error) {
	data, err := load(r)
	if err != nil {
		return nil, err
	}
	separator, unit := []byte{'\n'}, "line"
	if null {
		separator, unit = []byte{0}, "item"
	}
	t := &Table{rows: func(yield func(int, []string) bool) error {
		number := 0
		for line := range bytes.SplitSeq(data, separator) {
			if number++; !null {
				line = bytes.TrimSuffix(line, []byte{'\r'})
			}
			if len(line) > 0 && !yield(number, []string{string(line)}) {
				break
			}
		}
		return nil
	}}
	err = t.check(unit)
	switch {
	case err != nil && !null && bytes.IndexByte(data, 0) >= 0:
		err = fmt.Errorf("%w; if NUL separates the items, add --null", err)
	case err == nil && !null && bytes.IndexByte(data, '\n') < 0 && bytes.Count(bytes.TrimRight(data, "\r"), []byte{'\r'}) > 0:
		err = errors.New("its lines end in CR alone: save it with LF or CRLF line endings")
	}
	return t, err
}

// ScanLines is a [bufio.SplitFunc] that ends a line at LF, CRLF or CR.
func ScanLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// Table is the rows of a file, which have all been checked.
type Table struct {
	// Names are the columns' names. A list has none.
	Names []string
	// Titles counts the rows above HeaderLine that were not empty, and were dropped.
	HeaderLine, Titles int
	// rows parses the file again each time, so that memory holds only its bytes.
	rows func(yield func(line int, row []string) bool) error
}

// Rows yields each row.
func (t *Table) Rows(yield func([]string) bool) {
	_ = t.rows(func(_ int, row []string) bool { return yield(row) }) // check has seen the errors
}

// Numbered yields each row with the number of the line on which it starts.
func (t *Table) Numbered(yield func(line int, row []string) bool) {
	_ = t.rows(yield) // check has seen the errors
}

func (t *Table) check(unit string) error {
	var bad error
	var last []string
	count, lastLine := 0, 0
	err := t.rows(func(line int, row []string) bool {
		last, lastLine = row, line
		if count++; count > maxRows {
			bad = fmt.Errorf("it has over %d items: split it", maxRows)
		} else if err := spec.CheckRow(row); err != nil {
			bad = fmt.Errorf("%s %d: %w", unit, line, err)
		}
		return bad == nil
	})
	if err = errors.Join(err, bad); err == nil && count == 0 {
		return ErrEmpty
	} else if err == nil && t.Names != nil {
		return t.checkTotals(lastLine, last)
	}
	return err
}

// ErrEmpty means that a file gives no task.
var ErrEmpty = errors.New("it has no items, so there is nothing to run")
