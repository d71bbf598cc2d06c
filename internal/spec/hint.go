package spec

import (
	"fmt"
	"strconv"
	"strings"

	"sheaf/internal/units"
	"sheaf/policy"
)

// largestHint keeps sums of sizes exact enough and finite.
const largestHint = 1e18

// ParseHint reads the text of --size or --power: a template, or the bare name of a column.
// The empty text gives nil.
func ParseHint(text string, sources Sources) (Template, error) {
	if text == "" {
		return nil, nil
	} else if len(text) > MaxNameBytes { // the server fills it in for every task
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", MaxNameBytes)
	}
	s := newScope(sources)
	t, err := s.parse(text)
	if columns, ok := s.column(text); ok {
		t, err = Template{{Columns: columns}}, nil
	}
	if err == nil && t.Varies() && sources.Count() > MaxDescribed {
		err = fmt.Errorf("it can differ from task to task in a job of up to %d tasks", MaxDescribed)
	}
	return t, err
}

// ParseSize reads a task's size: a number in any unit, or a duration, which is timed in seconds.
func ParseSize(text string) (size float64, timed bool, err error) {
	text = strings.TrimSpace(text)
	if size, err := strconv.ParseFloat(text, 64); err == nil && size >= 0 && size <= largestHint {
		return size, false, nil
	}
	if d, err := units.Duration(text); err == nil {
		return d.Seconds(), true, nil
	}
	return 0, false, fmt.Errorf("%q is not a size: it needs a number from 0 to %g, such as 2.5, or a duration such as 90s", text, largestHint)
}

// ParsePower reads the speed that a task asks for: a number, or else 0 and a level.
func ParsePower(text string) (float64, policy.Level, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "low":
		return 0, policy.Low, nil
	case "", "medium":
		return 0, policy.Medium, nil
	case "high":
		return 0, policy.High, nil
	}
	if power, err := strconv.ParseFloat(text, 64); err == nil && power >= 0 && power <= largestHint {
		return power, policy.Medium, nil
	}
	return 0, 0, fmt.Errorf("%q is not a power: it needs low, medium, high or a number", text)
}

// EvenWeights are those of a job that gives none, by [policy.Category].
var EvenWeights = [...]float64{1, 1, 1, 1}
