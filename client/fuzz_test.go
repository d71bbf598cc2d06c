package client

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
)

func FuzzText(f *testing.F) {
	for _, seed := range []string{`"a"`, `{"base64":"/w=="}`, "\xff", "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var read, again Text
		fuzztest.Refused(t, raw, json.Unmarshal([]byte(raw), &read))
		for _, text := range []Text{Text(raw), read} {
			if data, err := json.Marshal(text); err != nil || json.Unmarshal(data, &again) != nil || again != text {
				t.Fatalf("%q is read back as %q, %v", text, again, err)
			}
		}
	})
}

// FuzzDelivery delivers two outputs into a directory. Each must arrive, or be refused, and none may
// replace the other.
func FuzzDelivery(f *testing.F) {
	f.Add("a/b", "a/c")
	f.Add("a", "./a")
	f.Add("a", "a/b")
	f.Add("staging/a", "../b")
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Count(first+second, "..") > 1 || path.IsAbs(first) || path.IsAbs(second) {
			return // even without its guards, it stays in the test's directory
		}
		dir := t.TempDir()
		if err := os.Mkdir(dir+"/into", 0o700); err != nil {
			t.Fatal(err)
		}
		root, err := os.OpenRoot(dir + "/into")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = root.Close() }()
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for i, name := range []string{first, second} {
			if w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o600, Size: 1}) != nil {
				return
			}
			_, _ = w.Write([]byte{byte(i)}) // a buffer takes everything
		}
		_, _, err = stage(root, ".staging", &archive, nil)
		if err == nil {
			err = merge(root, ".staging", ".")
		}
		if beside, _ := fs.ReadDir(os.DirFS(dir), "."); len(beside) != 1 {
			t.Fatalf("beside the directory are %v", beside)
		} else if fuzztest.Refused(t, first+second, err) || strings.Contains(first+second, ".staging") {
			return
		}
		for i, name := range []string{first, second} {
			if data, err := root.ReadFile(path.Clean(name)); err != nil || !bytes.Equal(data, []byte{byte(i)}) {
				t.Fatalf("%q holds %q, %v", name, data, err)
			}
		}
	})
}
