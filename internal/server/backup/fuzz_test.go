package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"testing"

	"sheaf/internal/blob"
	"sheaf/internal/fuzztest"
)

// FuzzArchive damages a backup: it changes some bytes, and cuts the end off. What is then taken must
// have all the blobs, and what is not must be blamed on the file.
func FuzzArchive(f *testing.F) {
	source, err := blob.Open(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	first, err1 := source.PutBytes([]byte("checkpoint"))
	second, err2 := source.PutBytes([]byte("input"))
	hold, err3 := source.Hold()
	var sound bytes.Buffer
	if err := errors.Join(err1, err2, err3, Write(&sound, Manifest{Checkpoint: first}, hold, []string{first, second})); err != nil {
		f.Fatal(err)
	}
	f.Add(uint16(0), []byte(nil), uint16(0))
	f.Add(uint16(512+11), []byte{3}, uint16(0))
	f.Add(uint16(3*512), []byte{1}, uint16(0))
	f.Add(uint16(0), []byte(nil), uint16(2048))
	f.Fuzz(func(t *testing.T, at uint16, flips []byte, cut uint16) {
		data, dir := slices.Clone(sound.Bytes()), t.TempDir()
		for i, flip := range flips {
			data[(int(at)+i)%len(data)] ^= flip
		}
		blobs, err := blob.Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		_, err = unpack(t.Context(), tar.NewReader(bytes.NewReader(data[:len(data)-int(cut)%len(data)])), blobs)
		if _, blamed := errors.AsType[BadError](err); fuzztest.Refused(t, string(data), err) && (!blamed || len(flips) == 0 && cut == 0) {
			t.Fatal(err)
		} else if err == nil && errors.Join(blobs.Verify(first), blobs.Verify(second)) != nil {
			t.Fatal("it is taken without its blobs")
		}
		if left, _ := fs.ReadDir(os.DirFS(dir), "incoming"); len(left) > 0 {
			t.Fatalf("%v are left", left)
		}
	})
}
