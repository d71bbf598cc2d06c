package traces

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sheaf/internal/items"
	"sheaf/internal/lab/model"
)

// Speeds is a table of processors' speeds over time.
type Speeds struct {
	Names []string
	// Steps has each processor's speed at time 0, and then its changes.
	Steps [][]model.Step
}

// Availability is a table of when workers were there.
type Availability struct {
	// Names are in order of first appearance.
	Names []string
	// Up has each worker's spans, which are in order and do not touch. It may have none.
	Up [][]model.Span
	// End is the latest time in the table.
	End float64
}

// Machine returns processor i as a machine with one slot and a fresh timeline.
func (s *Speeds) Machine(i int) model.Machine {
	return model.Machine{Name: s.Names[i], Slots: 1, Speed: s.Steps[i][0].Speed, Steps: model.Listed(s.Steps[i][1:])}
}

// Machine returns worker i as a machine with one slot of speed 1 and a fresh timeline.
func (a *Availability) Machine(i int) model.Machine {
	return model.Machine{Name: a.Names[i], Slots: 1, Speed: 1, Up: model.Listed(a.Up[i])}
}

// ReadSpeeds reads a file with the column time and a column for each processor.
func ReadSpeeds(path string) (*Speeds, error) { return readFile(path, maxFileBytes, ParseSpeeds) }

// ReadAvailability reads a file with the columns worker, up and down.
func ReadAvailability(path string) (*Availability, error) {
	return readFile(path, maxFileBytes, ParseAvailability)
}

// ParseSpeeds is ReadSpeeds for a table that is not a file of its own.
func ParseSpeeds(r io.Reader) (*Speeds, error) {
	table, at, err := readTable(r, "time")
	if err != nil {
		return nil, err
	}
	s := &Speeds{}
	var columns []int
	for i, name := range table.Names {
		if name == "" && i > 0 {
			return nil, fmt.Errorf("column %d has no name", i+1)
		} else if name != "" && i != at[0] { // a first column with no name numbers the rows
			s.Names, columns = append(s.Names, name), append(columns, i)
		}
	}
	if len(columns) == 0 || len(columns) > MaxMachines {
		return nil, fmt.Errorf("it needs a column beside time for each of 1 to %d processors, and has %d", MaxMachines, len(columns))
	}
	s.Steps = make([][]model.Step, len(columns))
	last := -1.0
	for line, row := range table.Numbered {
		time, err := number(row[at[0]], "the time")
		switch {
		case err != nil:
		case last < 0 && time != 0:
			err = fmt.Errorf("the first row is at time %g, and must be at 0", time)
		case time <= last:
			err = fmt.Errorf("the time %g does not come after %g: sort the rows, with one for each time", time, last)
		default:
			err = s.add(time, row, columns)
		}
		if last = time; err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	return s, nil
}

func (s *Speeds) add(time float64, row []string, columns []int) error {
	for i, column := range columns {
		speed, err := number(row[column], "the speed")
		if err != nil {
			return fmt.Errorf("in column %s, %w", s.Names[i], err)
		}
		if steps := s.Steps[i]; len(steps) == 0 || steps[len(steps)-1].Speed != speed {
			s.Steps[i] = append(steps, model.Step{At: time, Speed: speed})
		}
	}
	return nil
}

// ParseAvailability is ReadAvailability for a table that is not a file of its own.
func ParseAvailability(r io.Reader) (*Availability, error) {
	table, at, err := readTable(r, "worker", "up", "down")
	if err != nil {
		return nil, err
	}
	a, index := &Availability{}, map[string]int{}
	for line, row := range table.Numbered {
		name := strings.TrimSpace(row[at[0]])
		up, badUp := number(row[at[1]], "up")
		down, badDown := number(row[at[2]], "down")
		worker, known := index[name]
		switch err := cmp.Or(badUp, badDown); {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case name == "":
			return nil, fmt.Errorf("line %d: the worker has no name", line)
		case strings.EqualFold(name, "total"):
			return nil, fmt.Errorf("line %d looks like a row of totals: remove it, or rename the worker", line)
		case down < up:
			return nil, fmt.Errorf("line %d: down (%s) comes before up (%s)", line, row[at[2]], row[at[1]])
		case !known && len(index) == MaxMachines:
			return nil, fmt.Errorf("line %d: it has more than the limit of %d workers", line, MaxMachines)
		case !known:
			worker, index[name] = len(a.Names), len(a.Names)
			a.Names, a.Up = append(a.Names, name), append(a.Up, nil)
		}
		if a.End = max(a.End, down); down > up {
			a.Up[worker] = append(a.Up[worker], model.Span{From: up, To: down})
		}
	}
	for i, spans := range a.Up {
		a.Up[i] = merged(spans)
	}
	return a, nil
}

// merged sorts spans, and joins those that overlap or touch, in place.
func merged(spans []model.Span) []model.Span {
	slices.SortFunc(spans, func(a, b model.Span) int { return cmp.Compare(a.From, b.From) })
	out := spans[:0]
	for _, s := range spans {
		if n := len(out); n > 0 && s.From <= out[n-1].To {
			out[n-1].To = max(out[n-1].To, s.To)
		} else {
			out = append(out, s)
		}
	}
	return out
}

// readTable also finds the columns that the table must have, in any letter case.
func readTable(r io.Reader, needed ...string) (table *items.Table, at []int, err error) {
	if table, err = items.ReadTable(r, needed); errors.Is(err, items.ErrEmpty) {
		return nil, nil, fmt.Errorf("it needs a header with %s, and rows below it", strings.Join(needed, ", "))
	} else if err != nil {
		return nil, nil, err
	}
	for _, name := range needed {
		matches := func(column string) bool { return strings.EqualFold(column, name) }
		i := slices.IndexFunc(table.Names, matches)
		if i < 0 {
			return nil, nil, fmt.Errorf("it has no column named %s: its header is %.200q", name, strings.Join(table.Names, ", "))
		} else if slices.ContainsFunc(table.Names[i+1:], matches) {
			return nil, nil, fmt.Errorf("it has two columns named %s", name)
		}
		at = append(at, i)
	}
	return table, at, nil
}
