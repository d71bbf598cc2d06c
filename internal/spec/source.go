package spec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Source is one dimension of a job: a range, some values, or a stored list of
// rows.
type Source struct {
	// Names are the placeholders of the source's columns. A source without
	// names has one column, which is {}.
	Names  []string `cbor:"1,keyasint,omitempty"`
	Range  *Range   `cbor:"2,keyasint,omitempty"`
	Values []string `cbor:"3,keyasint,omitempty"`
	// List names the blob that holds the source's rows, and Rows counts them.
	List string `cbor:"4,keyasint,omitempty"`
	Rows int64  `cbor:"5,keyasint,omitempty"`
	// Width is the number of digits to which a range's numbers are padded with zeros.
	Width int `cbor:"6,keyasint,omitempty"`
}

func (s Source) count() int64 {
	switch {
	case s.Range != nil:
		return s.Range.Count()
	case s.List != "":
		return s.Rows
	}
	return int64(len(s.Values))
}

// Sources multiply: a job has a task for each combination of their rows, and
// the last source varies fastest.
//
// Inside Sheaf a task is known by its position, from 0. Users see its index.
type Sources []Source

// Validate refuses sources that give no task or too many, or that use a name
// twice.
func (sources Sources) Validate() error {
	if len(sources) > MaxSources {
		return fmt.Errorf("a job can have %d sources, and this one has %d", MaxSources, len(sources))
	}
	total, names := 1.0, map[string]bool{}
	for _, s := range sources {
		if s.Range != nil {
			if err := s.Range.Validate(); err != nil {
				return err
			}
		}
		if s.count() == 0 {
			return errors.New("a source has no values, so the job would have no tasks")
		}
		for _, value := range s.Values {
			if err := CheckRow([]string{value}); err != nil {
				return err
			}
		}
		for _, name := range s.Names {
			if name != "" && names[name] {
				return fmt.Errorf("two columns or parameters are named %q", name)
			}
			names[name] = true
		}
		total *= float64(s.count())
	}
	if total > MaxTasks {
		return fmt.Errorf("the job would have %.0f tasks, and the limit is %d: split it", math.Round(total), MaxTasks)
	}
	return nil
}

// CheckRow refuses values that no process could be given.
func CheckRow(row []string) error {
	size := 0
	for _, value := range row {
		if strings.ContainsRune(value, 0) {
			return errors.New("an item holds a NUL byte, which no command can take")
		}
		size += len(value) + 1
	}
	if size > MaxItemBytes {
		return fmt.Errorf("an item is longer than the limit of %d KiB", MaxItemBytes>>10)
	}
	return nil
}

// Count is the number of tasks. With no source there is one.
func (sources Sources) Count() uint32 {
	total := int64(1)
	for _, s := range sources {
		total *= s.count()
	}
	return uint32(total)
}

// Indices maps positions to indices: a lone range's own numbers, or else the
// numbers from 1.
func (sources Sources) Indices() Range {
	if len(sources) == 1 && sources[0].Range != nil {
		r := *sources[0].Range
		r.Last = r.First + (r.Count()-1)*r.Step
		return r
	}
	return Range{1, int64(sources.Count()), 1}
}

// RowReader reads one row of a stored list.
type RowReader func(list string, row int64) ([]string, error)

// Values returns a task's values: every column of every source, in order.
func (sources Sources) Values(position uint32, read RowReader) ([]string, error) {
	var values []string
	rest := int64(position)
	for _, s := range slices.Backward(sources) {
		row := rest % s.count()
		rest /= s.count()
		switch {
		case s.Range != nil:
			values = slices.Insert(values, 0, fmt.Sprintf("%0*d", s.Width, s.Range.At(uint32(row))))
		case s.List != "":
			cells, err := read(s.List, row)
			if err != nil {
				return nil, err
			}
			values = slices.Insert(values, 0, cells...)
		default:
			values = slices.Insert(values, 0, s.Values[row])
		}
	}
	return values, nil
}

// Item is how a task's values are shown, and what SHEAF_ITEM holds.
func Item(values []string) string { return strings.Join(values, " ") }
