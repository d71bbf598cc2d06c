package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPathsExpandTheEnvironment(t *testing.T) {
	data, path := t.TempDir(), filepath.Join(t.TempDir(), "s.yaml")
	for name, text := range map[string]string{
		filepath.Join(data, "a$b.csv"): "worker,up,down\nw,0,100\n",
		path:                           "jobs: [{length: 1}]\npool:\n  - availability: ${TRACES}/a$$b.csv\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("TRACES", data)
	if _, err := Load(path, Overrides{}); err != nil {
		t.Error(err)
	}
	t.Setenv("TRACES", "")
	const want = "line 3: availability needs the environment variable TRACES"
	if _, err := Load(path, Overrides{}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
