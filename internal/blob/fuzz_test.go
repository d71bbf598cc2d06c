package blob

import (
	"slices"
	"testing"

	"sheaf/internal/fuzztest"
)

func listOf(f *testing.F, rows ...[]string) []byte {
	store, err := Open(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	name, err := store.PutList(func(yield func([]string, error) bool) {
		for i := 0; i < len(rows) && yield(rows[i], nil); {
			i++
		}
	})
	data, readErr := store.Read(name)
	if err != nil || readErr != nil {
		f.Fatal(err, readErr)
	}
	return data
}

// FuzzList reads all of a list, which anybody who submits can upload as a plain blob.
func FuzzList(f *testing.F) {
	f.Add(listOf(f, []string{"a", "\xff"}, []string{"", "b"}))
	f.Add(listOf(f, Segment{Name(nil), 0, 5}.Row(), Segment{Name(nil), 5, 1}.Row()))
	f.Add(listOf(f))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01sheaflst"))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, ok := fuzztest.Parse(t, data, func(data []byte) (*List, error) { return ParseList("list", data) })
		if !ok {
			return
		} else if list.Columns < 0 || list.Columns > len(data) || list.offsets < 0 {
			t.Fatalf("%d bytes are a list of %d rows and %d columns", len(data), list.Rows, list.Columns)
		}
		var rows [][]string
		for i := int64(-1); i <= list.Rows; i++ {
			if row, err := list.Row(i); !fuzztest.Refused(t, string(data), err) {
				if rows = append(rows, row); len(row) != list.Columns || i < 0 || i == list.Rows {
					t.Fatalf("row %d of %d is %q", i, list.Rows, row)
				}
			}
		}
		segments, err := list.Segments()
		if fuzztest.Refused(t, string(data), err) {
			return
		}
		if len(segments) != len(rows) || slices.ContainsFunc(segments, func(s Segment) bool { return !IsName(s.Blob) || s.Offset < 0 || s.Size < 0 }) {
			t.Fatalf("the rows %q are the segments %v", rows, segments)
		}
	})
}
