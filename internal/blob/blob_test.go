package blob

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWholeBlobsAreStoredAndOnlyHashesNameThem(t *testing.T) {
	s, err := Open(t.TempDir())
	check(t, err)
	if _, err := s.Put(func(io.Writer) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed write: got %v", err)
	}
	if left, _ := os.ReadDir(s.incoming()); len(left) > 0 {
		t.Errorf("a failed write left %v", left)
	}
	id, err := s.PutBytes([]byte("abc"))
	check(t, err)
	if data, err := s.Read(id); err != nil || string(data) != "abc" {
		t.Errorf("got %q, %v", data, err)
	}
	for _, name := range []string{"", "incoming", "incoming/../" + id} {
		if _, err := s.Open(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("opening %q: got %v", name, err)
		}
	}
	if _, err := s.OpenList(id); err == nil {
		t.Error("a plain blob passed for a list")
	}
}

func TestList(t *testing.T) {
	s, err := Open(t.TempDir())
	check(t, err)
	rows := [][]string{{"a", ""}, {"\xff\n", "é"}, {"", ""}}
	id, err := s.PutList(func(yield func([]string, error) bool) {
		for i := 0; i < len(rows) && yield(rows[i], nil); {
			i++
		}
	})
	check(t, err)
	list, err := s.OpenList(id)
	check(t, err)
	for i, want := range slices.Backward(rows) {
		if got, err := list.Row(int64(i)); err != nil || !slices.Equal(got, want) || list.Rows != 3 || list.Columns != 2 {
			t.Errorf("row %d of %+v: got %q, %v", i, list, got, err)
		}
	}
	check(t, list.Close())

	whole, err := s.Read(id)
	check(t, err)
	for size := range len(whole) {
		check(t, os.WriteFile(filepath.Join(s.dir, id), whole[:size], 0o600))
		if _, err := s.OpenList(id); err == nil {
			t.Fatalf("the first %d bytes passed for a list", size)
		}
	}
}
