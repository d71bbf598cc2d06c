package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVersionedJSON(t *testing.T) {
	type file struct {
		Version int    `json:"version"`
		Name    string `json:"name"`
	}
	path := filepath.Join(t.TempDir(), "state.json")
	var got file
	if err := ReadJSON(path, 1, &got, "remove it"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("reading no file gave %v", err)
	}
	if err := errors.Join(WriteJSON(path, file{1, "a"}), ReadJSON(path, 1, &got, "remove it")); err != nil || got != (file{1, "a"}) {
		t.Errorf("read back %v, %v", got, err)
	}
	for content, want := range map[string]string{
		`{"version": 2, "name": ["another", "shape"]}`: "state.json has format version 2, and this sheaf reads up to 1",
		`{"version": 1, "name": 5}`:                    "): remove it",
		`{"version": 1, "na`:                           "state.json is damaged (",
		``:                                             "state.json is damaged (",
	} {
		if err := WriteFile(path, []byte(content)); err != nil {
			t.Fatal(err)
		} else if err := ReadJSON(path, 1, &got, "remove it"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reading %s gave %v, want %q", content, err, want)
		}
	}
}
