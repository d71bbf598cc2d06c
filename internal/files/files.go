// Package files finds, packs and unpacks the files that go into sandboxes and come
// out of them. All access goes through an os.Root, so no path or link leaves its
// directory. A link that stays inside is followed, so archives hold only regular
// files and directories.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"sheaf/internal/spec"
)

// Entry is a file or directory.
type Entry struct {
	Path string
	Info fs.FileInfo
}

// MissingError says that a pattern matches nothing.
type MissingError struct{ Pattern string }

func (e *MissingError) Error() string {
	if name, literal := Literal(e.Pattern); literal {
		return name + " does not exist"
	}
	return "nothing matches " + e.Pattern
}

var escaped = regexp.MustCompile(`(?s)\\(.)`)

// Literal gives the path that a pattern without wildcards stands for.
func Literal(pattern string) (string, bool) {
	return escaped.ReplaceAllString(pattern, "$1"), !strings.ContainsAny(escaped.ReplaceAllString(pattern, ""), "*?[")
}

// Finder gathers what patterns match in one directory, each entry once.
type Finder struct {
	Root    *os.Root
	Entries []Entry
	// Visit, if set, is given the entries instead, which saves keeping all that is known of them.
	Visit func(Entry)
	count int
	seen  map[string]bool
}

// Add adds what a pattern matches, and everything inside the directories among it.
// As in a shell, a wildcard does not match a leading dot.
func (f *Finder) Add(pattern string) error {
	name, _ := Literal(pattern)
	if err := spec.CheckPath(name); err != nil {
		return err
	}
	matches := []string{path.Clean(name)}
	if _, err := f.Root.Lstat(matches[0]); err != nil { // or else it is a name with brackets, say
		if matches, err = f.match(".", strings.Split(path.Clean(pattern), "/")); err != nil {
			return err
		}
	}
	if len(matches) == 0 {
		return &MissingError{pattern}
	}
	for _, match := range matches {
		if err := f.walk(match, nil); err != nil {
			return err
		}
	}
	return nil
}

func (f *Finder) match(dir string, parts []string) (matches []string, err error) {
	if len(parts) == 0 {
		return []string{dir}, nil
	}
	if info, err := f.Root.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil // a dangling link holds no match, and need not spoil the others
	} else if err != nil || !info.IsDir() {
		return nil, f.explain(dir, err)
	}
	name, literal := Literal(parts[0])
	names := []string{name}
	if !literal {
		if names, err = f.list(dir); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		ok, err := path.Match(parts[0], name)
		if err != nil {
			return nil, fmt.Errorf("%s is not a valid glob", parts[0])
		}
		if _, gone := f.Root.Lstat(path.Join(dir, name)); gone != nil || !literal && (!ok || name[0] == '.' && parts[0][0] != '.') {
			continue
		}
		found, err := f.match(path.Join(dir, name), parts[1:])
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	return matches, nil
}

func (f *Finder) list(dir string) ([]string, error) {
	file, err := Open(f.Root, dir)
	if err != nil {
		return nil, f.explain(dir, err)
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// explain turns the error, which may be nil, of following a path into the user's terms.
func (f *Finder) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	if target, linkErr := f.Root.Readlink(name); linkErr == nil {
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is a link to %s, which does not exist", name, target)
		}
		return fmt.Errorf("%s is a link that leaves the sandbox (to %s): only relative links that stay inside can be followed", name, target)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (f *Finder) walk(name string, ancestors []fs.FileInfo) error {
	if f.seen[name] {
		return nil
	}
	info, err := f.Root.Stat(name)
	switch {
	case err != nil:
		return f.explain(name, err)
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a directory", name)
	case slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		return fmt.Errorf("%s is a link to a directory that holds it", name)
	case f.count == spec.MaxFiles:
		return fmt.Errorf("there are over %d files: put them in an archive", spec.MaxFiles)
	case f.seen == nil:
		f.seen = map[string]bool{}
	}
	if f.seen[name] = true; name != "." {
		if f.count++; f.Visit != nil {
			f.Visit(Entry{name, info})
		} else {
			f.Entries = append(f.Entries, Entry{name, info})
		}
	}
	if !info.IsDir() {
		return nil
	}
	names, err := f.list(name)
	for _, child := range names {
		if err == nil {
			err = f.walk(path.Join(name, child), append(ancestors, info))
		}
	}
	return err
}
