package spec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxIndex keeps indices exact in JSON readers that use floating point.
const maxIndex = 1<<53 - 1

// Range is the numbers from First to Last, both included, Step apart.
type Range struct {
	First int64 `cbor:"1,keyasint"`
	Last  int64 `cbor:"2,keyasint"`
	Step  int64 `cbor:"3,keyasint"`
}

// ParseRange reads "N", "FIRST-LAST" or "FIRST-LAST:STEP".
func ParseRange(text string) (Range, error) {
	span, step, stepped := strings.Cut(strings.TrimSpace(text), ":")
	first, last, spans := strings.Cut(span, "-")
	if !spans {
		last = first
	}
	if !stepped {
		step = "1"
	}
	var numbers [3]int64
	for i, digits := range []string{first, last, step} {
		n, err := strconv.ParseUint(digits, 10, 63)
		if errors.Is(err, strconv.ErrRange) {
			return Range{}, fmt.Errorf("the range %q is too large: numbers go up to %d", text, maxIndex)
		} else if err != nil {
			return Range{}, fmt.Errorf("%q is not a range: write FIRST-LAST or FIRST-LAST:STEP in whole numbers, such as 1-100 or 0-90:10", text)
		}
		numbers[i] = int64(n)
	}
	r := Range{numbers[0], numbers[1], numbers[2]}
	return r, r.Validate()
}

// Padding is the width that a range such as "001-100" asks for, or 0.
func Padding(text string) int {
	const widest = 32
	if first := strings.IndexAny(strings.TrimSpace(text)+"-", "-:"); first > 1 && strings.TrimSpace(text)[0] == '0' {
		return min(first, widest)
	}
	return 0
}

// Validate refuses a range that is empty or out of bounds.
func (r Range) Validate() error {
	switch {
	case r.First < 0 || r.Last < 0 || max(r.First, r.Last, r.Step) > maxIndex:
		return fmt.Errorf("the range %s is out of bounds: numbers go from 0 to %d", r, maxIndex)
	case r.Step < 1:
		return fmt.Errorf("the range %s has a step of %d, which must be at least 1", r, r.Step)
	case r.Last < r.First:
		return fmt.Errorf("the range %s is reversed: write %s", r, Range{r.Last, r.First, r.Step})
	}
	return nil
}

// Count is how many numbers the range holds.
func (r Range) Count() int64 { return (r.Last-r.First)/r.Step + 1 }

// At is the range's number at a position, from 0.
func (r Range) At(position uint32) int64 { return r.First + int64(position)*r.Step }

func (r Range) String() string {
	switch {
	case r.Step != 1:
		return fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step)
	case r.First == r.Last:
		return strconv.FormatInt(r.First, 10)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Position is the inverse of At.
func (r Range) Position(index int64) (position uint32, ok bool) {
	return uint32((index - r.First) / r.Step), index >= r.First && index <= r.Last && (index-r.First)%r.Step == 0
}

// covers reports whether every number of another range is in this one.
func (r Range) covers(other Range) bool {
	_, first := r.Position(other.First)
	_, last := r.Position(other.Last)
	return first && last && (other.Count() == 1 || other.Step%r.Step == 0)
}
