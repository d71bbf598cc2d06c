// Package etc reads matrices of expected times to compute.
package etc

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sheaf/internal/mapping"
)

// Limits of one file.
const (
	maxSide  = 1 << 16 // tasks, or machines
	maxTimes = 1 << 22
	maxBytes = 256 << 20
	maxTime  = 1e100 // so that sums and products stay finite
)

// Read reads a line `TASKS MACHINES`, on which a third number is ignored, and then each
// task's time on each machine, task by task, separated by any white space. It refuses over
// 65,536 tasks or machines, 4,194,304 times or 256 MiB.
func Read(r io.Reader) (*mapping.Problem, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxBytes>>20)
	}
	var p *mapping.Problem
	number, last := 0, 0
	for line := range strings.Lines(string(data)) {
		if number++; strings.TrimSpace(line) == "" {
			continue
		}
		if last = number; p == nil {
			p, err = header(line)
		} else {
			err = addTimes(p, line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch {
	case p == nil:
		return nil, errors.New("it is empty: it should begin with TASKS MACHINES, such as 512 16")
	case len(p.Times) < p.Tasks*p.Machines:
		return nil, fmt.Errorf("line %d: it ends after %d of the %s", last, len(p.Times), promised(p))
	}
	return p, nil
}

func promised(p *mapping.Problem) string {
	return fmt.Sprintf("%d x %d = %d times that the header promises", p.Tasks, p.Machines, p.Tasks*p.Machines)
}

func header(line string) (*mapping.Problem, error) {
	bad := fmt.Errorf("%s is no header: write TASKS MACHINES, two whole numbers of at least 1, such as 512 16", quote(line))
	var counts []float64
	for field := range strings.FieldsSeq(line) {
		count, err := strconv.ParseFloat(field, 64)
		if err != nil || len(counts) == 3 || len(counts) < 2 && (count < 1 || count != math.Trunc(count)) {
			return nil, bad
		}
		counts = append(counts, count)
	}
	if len(counts) < 2 {
		return nil, bad
	}
	if max(counts[0], counts[1]) > maxSide || counts[0]*counts[1] > maxTimes {
		return nil, fmt.Errorf("%s is over the limit of %d tasks or machines, and %d times in all", quote(line), maxSide, maxTimes)
	}
	return &mapping.Problem{Tasks: int(counts[0]), Machines: int(counts[1])}, nil
}

func addTimes(p *mapping.Problem, line string) error {
	for field := range strings.FieldsSeq(line) {
		switch time, err := strconv.ParseFloat(field, 64); {
		case len(p.Times) == p.Tasks*p.Machines:
			return fmt.Errorf("%s comes after the %s", quote(field), promised(p))
		case err != nil && !errors.Is(err, strconv.ErrRange), math.IsNaN(time):
			return fmt.Errorf("%s is not a time: write numbers such as 12.5, with white space between them", quote(field))
		case time < 0 || time > maxTime:
			return fmt.Errorf("%s is out of range: a time is from 0 to %g", quote(field), maxTime)
		default:
			p.Times = append(p.Times, time)
		}
	}
	return nil
}

func quote(text string) string { return fmt.Sprintf("%.40q", strings.TrimSpace(text)) }
