package blob

import (
	"fmt"
	"strconv"
)

// Segment is a part of a large file. The file's list has a row for each: its blob, where it
// starts, and its size. The list's own name thus stands for the whole content.
type Segment struct {
	Blob         string
	Offset, Size int64
}

// Row is the segment as a row of a list.
func (s Segment) Row() []string {
	return []string{s.Blob, strconv.FormatInt(s.Offset, 10), strconv.FormatInt(s.Size, 10)}
}

// Segment reads a row of a list of segments.
func (l *List) Segment(i int64) (Segment, error) {
	if i >= 0 && i < l.Rows && l.Columns == 3 {
		row, err := l.Row(i)
		if err != nil {
			return Segment{}, err
		}
		offset, err1 := strconv.ParseUint(row[1], 10, 50)
		size, err2 := strconv.ParseUint(row[2], 10, 31)
		if err1 == nil && err2 == nil && wellFormed.MatchString(row[0]) {
			return Segment{row[0], int64(offset), int64(size)}, nil
		}
	}
	return Segment{}, fmt.Errorf("the list %s has no segment %d", l.name, i)
}

// Segments reads a whole list of segments.
func (l *List) Segments() (segments []Segment, err error) {
	for i := range l.Rows {
		s, err := l.Segment(i)
		if err != nil {
			return nil, err
		}
		segments = append(segments, s)
	}
	return segments, nil
}
