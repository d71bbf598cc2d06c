//go:build unix

package files

import (
	"archive/tar"
	"bytes"
	"os"
	"path"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes files, and links that are written as NAME>TARGET.
func tree(t *testing.T, entries ...string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, root.Close()) })
	for _, entry := range entries {
		name, target, link := strings.Cut(entry, ">")
		check(t, root.MkdirAll(path.Dir(name), 0o700))
		if link {
			check(t, root.Symlink(target, name))
		} else {
			check(t, root.WriteFile(name, []byte(name), 0o600))
		}
	}
	return root
}

func TestPatterns(t *testing.T) {
	root := tree(t, "a.txt", "b.txt", ".c.txt", "x[1]", "x1", "d/e/f", "d/.g", "h/e/f", "h/near>../a.txt", "dangling>nowhere")
	for patterns, want := range map[string]string{
		"*.txt": "a.txt b.txt", ".*.txt": ".c.txt", "a.txt ./a.txt ?.txt": "a.txt b.txt", "d/../a.txt": "a.txt",
		"x[1]": "x[1]", "x[0-9]": "x1", `x\[*`: "x[1]",
		"d/": "d d/.g d/e d/e/f", "*/e/f": "d/e/f h/e/f", "h/near": "h/near",
	} {
		finder := Finder{Root: root}
		for pattern := range strings.FieldsSeq(patterns) {
			if err := finder.Add(pattern); err != nil {
				t.Errorf("%s: %v", pattern, err)
			}
		}
		var got []string
		for _, e := range finder.Entries {
			got = append(got, e.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", patterns, got, want)
		}
	}
}

func TestBadPatternsAreExplained(t *testing.T) {
	root := tree(t, "a", "dangling>nowhere", "up>..", "absolute>/", "loop/self>.")
	for pattern, want := range map[string]string{
		"": "empty", "b": "b does not exist", `\*`: "* does not exist", "a/b": "a/b does not exist", "b*": "nothing matches b*",
		"[": "not a valid glob", "../a": "leaves the sandbox", "/a": "leaves the sandbox", "a/../..": "leaves the sandbox",
		"up": "up is a link that leaves", "up/*": "up is a link that leaves", "absolute": "absolute is a link that leaves",
		"dangling": "link to nowhere, which does not exist", "loop": "loop/self is a link to a directory that holds it",
	} {
		if err := (&Finder{Root: root}).Add(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", pattern, err, want)
		}
	}
}

func TestArchiveKeepsLongAndOddNames(t *testing.T) {
	name := strings.Repeat("long name/", 30) + "*\n"
	from, to := tree(t, name), tree(t)
	finder := Finder{Root: from}
	check(t, finder.Add("."))
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	check(t, Pack(writer, tar.FormatGNU, from, finder.Entries, "7"))
	check(t, writer.Close())
	reader := tar.NewReader(&data)
	check(t, Each(reader, func(h *tar.Header) error { return Unpack(to, h.Name, h, reader) }))
	if got, err := to.ReadFile("7/" + name); err != nil || string(got) != name {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnpackMakesOnlyNewFilesInsideItsRoot(t *testing.T) {
	root := tree(t, "taken", "up>..")
	for _, h := range []*tar.Header{
		Header("../x", 0o600, 0), Header("up/x", 0o600, 0), Header("taken", 0o600, 0),
		{Typeflag: tar.TypeSymlink, Name: "link", Linkname: "taken"}, {Typeflag: tar.TypeFifo, Name: "pipe"},
	} {
		if Unpack(root, h.Name, h, tar.NewReader(&bytes.Buffer{})) == nil {
			t.Errorf("%s was unpacked", h.Name)
		}
	}
}
