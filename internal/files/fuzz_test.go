//go:build unix

package files

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
)

// FuzzArchive unpacks an archive in a directory that has a link to its parent. Only plain files and
// directories may appear, and none outside.
func FuzzArchive(f *testing.F) {
	f.Add("d/e", "d", byte(tar.TypeDir), int64(0o4755), []byte(nil))
	f.Add("up/x", "../x", byte(tar.TypeSymlink), int64(0), []byte("tail"))
	f.Fuzz(func(t *testing.T, first, second string, kind byte, mode int64, tail []byte) {
		if strings.Count(first+second, "..") > 1 || strings.Contains(first, "up/..") || strings.Contains(second, "up/..") {
			return // even without its guards, it stays in the test's directory
		}
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, h := range []*tar.Header{{Name: first, Typeflag: tar.TypeReg, Mode: mode}, {Name: second, Typeflag: kind, Mode: mode, Linkname: ".."}} {
			h.Name = strings.TrimLeft(h.Name, "/")
			_ = w.WriteHeader(h) // one that has no encoding is left out
		}
		archive.Write(tail[:min(len(tail), 511)])
		outer := tree(t, "above/box/up>..")
		box, err := outer.OpenRoot("above/box")
		check(t, err)
		defer func() { check(t, box.Close()) }()
		r := tar.NewReader(&archive)
		fuzztest.Refused(t, first+second, Each(r, func(h *tar.Header) error { return Unpack(box, h.Name, h, r) }))
		check(t, fs.WalkDir(outer.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
			info, statErr := outer.Lstat(name)
			if err != nil || statErr != nil || name == "." || name == "above" || name == "above/box" || name == "above/box/up" {
				return nil //nolint:nilerr // a name that is not UTF-8 cannot be walked
			}
			if !strings.HasPrefix(name, "above/box/") || info.Mode()&^(fs.ModeDir|fs.ModePerm) != 0 {
				t.Errorf("%q has appeared, as %s", name, info.Mode())
			}
			return nil
		}))
	})
}

// FuzzGlob finds only what is there, and inside.
func FuzzGlob(f *testing.F) {
	for _, seed := range []string{"*.txt", "d/*/f", `x\[1]`, "d/../?.t[w-y]t", "d/out/*", "d"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	box := filepath.Join(dir, "box")
	if err := os.MkdirAll(filepath.Join(box, "d/e"), 0o700); err != nil {
		f.Fatal(err)
	}
	for _, name := range []string{"secret", "box/a.txt", "box/.b.txt", "box/x[1]", "box/d/e/f"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			f.Fatal(err)
		}
	}
	if err := os.Symlink("../..", filepath.Join(box, "d/out")); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		root, err := os.OpenRoot(box)
		check(t, err)
		defer func() { check(t, root.Close()) }()
		entries, _ := fuzztest.Parse(t, pattern, func(pattern string) ([]Entry, error) {
			finder := Finder{Root: root}
			err := finder.Add(pattern)
			return finder.Entries, err
		})
		seen := map[string]bool{}
		for _, e := range entries {
			if !fs.ValidPath(e.Path) || seen[e.Path] || e.Info.Name() == "secret" {
				t.Fatalf("%q finds %q", pattern, e.Path)
			}
			seen[e.Path] = true
		}
	})
}
