package request

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sheaf/internal/spec"
)

// This file reads Grid Engine's ranges, times, dates and sizes.

// Range is the tasks of an array. Last need not be one of them.
type Range struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Step  int64 `json:"step"`
}

func (r Range) String() string { return fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step) }

func (r Range) valid() bool { return spec.Range(r).Validate() == nil }

// Count is the number of its tasks.
func (r Range) Count() int64 { return spec.Range(r).Count() }

// Has reports whether an index is one of its tasks.
func (r Range) Has(index int64) bool {
	_, has := spec.Range(r).Position(index)
	return has
}

var rangeForm = regexp.MustCompile(`^(\d{1,15})(?:[-:](\d{1,15})(?::(\d{1,15}))?)?$`)

func notANumber(text string) error {
	return misused(statusArgument, "Numerical value invalid!\nThe initial portion of string %q contains no decimal number", text)
}

// ParseRange reads N, A-B, A-B:STEP or A:B, or a list of those that together are one range.
func ParseRange(text string) (*Range, error) {
	var whole *Range
	for part := range strings.SplitSeq(text, ",") {
		m := rangeForm.FindStringSubmatch(strings.TrimSpace(part))
		if m == nil {
			return nil, notANumber(part)
		}
		number := func(i int, absent int64) int64 {
			if n, err := strconv.ParseInt(m[i], 10, 64); err == nil {
				return n
			}
			return absent
		}
		a := number(1, 0)
		r := Range{min(a, number(2, a)), max(a, number(2, a)), number(3, 1)}
		switch {
		case r.Step == 0:
			return nil, misused(statusArgument, "the step of the range %q is 0", part)
		case whole == nil:
			whole = &r
			continue
		case whole.Count() == 1 && r.First > whole.First:
			whole.Step = r.First - whole.First
		}
		if r.First != whole.First+whole.Count()*whole.Step || r.Count() > 1 && r.Step != whole.Step {
			return nil, misused(statusArgument, "-t option only allows one range specification")
		}
		whole.Last = r.Last
	}
	return whole, nil
}

var slotsForm = regexp.MustCompile(`^(\d{0,7})(-?)(\d{0,7})$`)

// parseSlots reads the ranges of -pe: a list of N, A-B, -B or A-.
func parseSlots(text string) (ranges []Range, err error) {
	for part := range strings.SplitSeq(text, ",") {
		m := slotsForm.FindStringSubmatch(part)
		if m == nil || m[1]+m[3] == "" || m[2] == "" && m[3] != "" {
			return nil, notANumber(part)
		}
		least, _ := strconv.ParseInt(m[1], 10, 64) // if it is empty, so it is 0
		most, err := strconv.ParseInt(m[3], 10, 64)
		if m[2] == "" {
			most = least
		} else if err != nil {
			most = spec.MaxCount
		}
		if least, most = min(least, most), max(least, most); most == 0 {
			return nil, misused(statusArgument, "a parallel environment needs at least 1 slot")
		}
		ranges = append(ranges, Range{max(least, 1), most, 1})
	}
	return ranges, nil
}

var (
	timeForm   = regexp.MustCompile(`^(?:(\d*):(\d*):)?(\d*\.?\d*)$`)
	memoryForm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([kmgtKMGT]?)$`)
)

// unlimited is the value of INFINITY.
const unlimited = math.MaxInt64

// parseTime reads seconds, or H:M:S with parts that may be empty.
func parseTime(text string) (seconds int64, ok bool) {
	m := timeForm.FindStringSubmatch(text)
	if m == nil || strings.Trim(text, ":.") == "" {
		return unlimited, strings.EqualFold(text, "infinity")
	}
	sum := 0.0
	for _, part := range m[1:] {
		n, _ := strconv.ParseFloat(part, 64) // one that is empty is 0
		sum = sum*60 + n
	}
	return saturate(sum), true
}

// parseMemory reads bytes. The letters k, m, g and t are powers of 1000, and their capitals of 1024.
func parseMemory(text string) (bytes int64, ok bool) {
	m := memoryForm.FindStringSubmatch(text)
	if m == nil {
		return unlimited, strings.EqualFold(text, "infinity")
	}
	n, _ := strconv.ParseFloat(m[1], 64) // one that is too large is infinite
	base := 1024.0
	if m[2] == strings.ToLower(m[2]) {
		base = 1000
	}
	return saturate(n * math.Pow(base, float64(strings.Index(" kmgt", strings.ToLower(m[2]))))), true
}

// saturate takes what no machine has for no limit.
func saturate(n float64) int64 {
	if n > 1<<60 {
		return unlimited
	}
	return int64(math.Ceil(n))
}

// ParseDate reads [[CC]YY]MMDDhhmm[.SS], in local time.
func ParseDate(text string, now time.Time) (time.Time, error) {
	digits, seconds, _ := strings.Cut(text, ".")
	if len(digits) == 8 || len(digits) == 10 {
		digits = now.Format("2006")[:12-len(digits)] + digits
	}
	date, err := time.ParseInLocation("20060102150405", digits+cmp.Or(seconds, "00"), time.Local)
	if err != nil {
		return date, misused(statusArgument, "invalid format of date/hour-minute field %q: write [[CC]YY]MMDDhhmm[.SS]", text)
	}
	return date, nil
}
