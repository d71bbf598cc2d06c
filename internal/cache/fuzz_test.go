package cache

import (
	"os"
	"path/filepath"
	"testing"

	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/spec"
)

// FuzzIndex opens a cache of one file, whose index may say anything. It must keep within its limit.
func FuzzIndex(f *testing.F) {
	const limit = 1 << 20
	name := blob.Name([]byte("content"))
	for _, content := range []spec.Content{{Blob: name, Size: 7}, {Blob: name, Size: -7}, {Blob: indexName}} {
		f.Add(codec.Marshal(index{indexVersion, []saved{{content, 1 << 40, true}}}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		if os.WriteFile(filepath.Join(dir, name), []byte("content"), 0o600) != nil || os.WriteFile(filepath.Join(dir, indexName), data, 0o600) != nil {
			t.Fatal("the files cannot be written")
		}
		c, err := Open(dir, limit, func() {})
		if err != nil {
			t.Fatal(err)
		} else if c.used < 0 || c.used > limit || len(c.entries) > 1 || len(c.entries) == 1 && c.entries[name] == nil {
			t.Fatalf("%d bytes are used by %v", c.used, c.entries)
		}
	})
}
