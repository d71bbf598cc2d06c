// Package etc reads matrices of expected times to compute.
package etc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sheaf/internal/items"
	"sheaf/internal/mapping"
)

// Limits of one file.
const (
	maxSide  = 1 << 14 // tasks, or machines
	maxTimes = 1 << 20
	maxLine  = 32 << 20 // bytes
	maxTime  = 1e100    // so that sums and products stay finite
)

// Read reads a line `TASKS MACHINES`, on which a third whole number is ignored, and then
// each task's time on each machine, task by task, separated by any white space. A header
// that promises over 16,384 tasks or machines, or 1,048,576 times, is refused at once.
func Read(r io.Reader) (*mapping.Problem, error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	lines.Split(items.ScanLines)
	var m matrix
	number, last := 0, 0
	for lines.Scan() {
		number++
		if line := strings.TrimSpace(lines.Text()); line != "" {
			if err := m.add(line); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			last = number
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is over the limit of %d MiB", number+1, maxLine>>20)
	case err != nil:
		return nil, err
	case last == 0:
		return nil, errors.New("it is empty: it should begin with TASKS MACHINES, such as 512 16")
	case len(m.Times) < m.Tasks*m.Machines:
		return nil, fmt.Errorf("line %d: it ends after %d of the %s", last, len(m.Times), m.promise())
	case m.transposed():
		return nil, fmt.Errorf("it has %d lines of %d times, but the header promises %d tasks on %d machines: swap its numbers, or give each task a line",
			m.Machines, m.Tasks, m.Tasks, m.Machines)
	}
	return &m.Problem, nil
}

// matrix is a problem being read.
type matrix struct {
	mapping.Problem
	columns int // how many lines have had a time for each task
}

func (m *matrix) promise() string {
	return fmt.Sprintf("%d x %d = %d times that the header promises", m.Tasks, m.Machines, m.Tasks*m.Machines)
}

// transposed reports whether there was a line for each machine, which would be misread.
func (m *matrix) transposed() bool {
	return m.columns == m.Machines && m.Tasks != m.Machines && min(m.Tasks, m.Machines) > 1
}

func (m *matrix) add(line string) error {
	if m.Tasks == 0 {
		return m.header(line)
	}
	before := len(m.Times)
	for field := range strings.FieldsSeq(line) {
		switch time, err := strconv.ParseFloat(field, 64); {
		case errors.Is(err, strconv.ErrSyntax), math.IsNaN(time):
			return fmt.Errorf("%.40q is not a time: write numbers such as 12.5, with white space between them", field)
		case len(m.Times) == m.Tasks*m.Machines:
			return fmt.Errorf("%.40q comes after the %s", field, m.promise())
		case time < 0 || time > maxTime:
			return fmt.Errorf("%.40q is out of range: a time is from 0 to %g", field, maxTime)
		default:
			m.Times = append(m.Times, time)
		}
	}
	if len(m.Times)-before == m.Tasks {
		m.columns++
	}
	return nil
}

func (m *matrix) header(line string) error {
	bad := fmt.Errorf("%.40q is no header: write TASKS MACHINES, two whole numbers of at least 1, such as 512 16", line)
	var counts []float64
	for field := range strings.FieldsSeq(line) {
		count, err := strconv.ParseFloat(field, 64)
		if err != nil || count != math.Trunc(count) || len(counts) == 3 {
			return bad
		}
		counts = append(counts, count)
	}
	switch {
	case len(counts) < 2 || min(counts[0], counts[1]) < 1:
		return bad
	case max(counts[0], counts[1]) > maxSide || counts[0]*counts[1] > maxTimes:
		return fmt.Errorf("%.40q is over the limit of %d tasks or machines, and %d times in all", line, maxSide, maxTimes)
	}
	m.Tasks, m.Machines = int(counts[0]), int(counts[1])
	return nil
}
