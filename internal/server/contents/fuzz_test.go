package contents

import (
	"archive/tar"
	"bytes"
	"testing"

	"sheaf/internal/blob"
	"sheaf/internal/fuzztest"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// FuzzOutputs packs a task's outputs, which its worker has written, as the inputs of a later job. Each
// file must then be found with its content.
func FuzzOutputs(f *testing.F) {
	f.Add("d", byte(tar.TypeDir), "d/f", []byte("content"))
	f.Add("a", byte(tar.TypeReg), "./a", []byte(nil))
	f.Add("link", byte(tar.TypeSymlink), "../b", []byte("x"))
	f.Fuzz(func(t *testing.T, first string, kind byte, second string, content []byte) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, h := range []*tar.Header{{Name: first, Typeflag: kind, Mode: 0o4755}, {Name: second, Typeflag: tar.TypeReg}} {
			if h.Size = int64(len(content)); w.WriteHeader(h) == nil {
				_, _ = w.Write(content) // only a file takes any
			}
		}
		dir := t.TempDir()
		blobs, err := blob.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		store := New(blobs, dir, 0)
		defer store.CloseLists()
		packer := store.NewPacker(t.Context())
		if fuzztest.Refused(t, first+second, packer.AddJob(1, func(visit Visitor) error { return store.ReadArchive(wire.Log{Data: archive.Bytes()}, visit) })) {
			return
		}
		list, _, err := packer.Close()
		files, readErr := store.Inputs(list, 0)
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		for _, file := range files {
			if spec.CheckPath(file.Path) != nil || file.Mode > 0o777 {
				t.Fatalf("%+v is an input", file)
			} else if file.IsDir() {
				continue
			}
			if pack, err := blobs.Read(file.Content.Blob); err != nil || !bytes.Equal(pack[file.Offset:file.Offset+file.Size], content) {
				t.Fatalf("%+v lacks its content: %v", file, err)
			}
		}
	})
}
