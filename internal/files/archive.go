package files

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"sheaf/internal/spec"
)

// Header describes an entry of an archive. GNU's format takes any name and size.
func Header(name string, mode fs.FileMode, size int64) *tar.Header {
	h := &tar.Header{Format: tar.FormatGNU, Typeflag: tar.TypeReg, Name: name, Mode: int64(mode.Perm()), Size: size}
	if mode.IsDir() {
		h.Typeflag, h.Size = tar.TypeDir, 0
	}
	return h
}

// Prefixed stands as the owner of the entries that Pack has put under a directory.
const Prefixed = "prefixed"

// Opener is a directory, as an [os.Root] is.
type Opener interface {
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
}

// Open opens something for reading, without waiting on a pipe that has taken its place.
func Open(root Opener, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|noWait, 0)
}

// Pack writes entries to an archive, under a directory if prefix is not empty.
// Times are kept to the second in GNU's format, and exactly in PAX, which takes more room.
func Pack(archive *tar.Writer, format tar.Format, root Opener, entries []Entry, prefix string) error {
	for _, e := range entries {
		h := Header(path.Join(prefix, e.Path), e.Info.Mode(), e.Info.Size())
		if h.Format, h.ModTime = format, e.Info.ModTime(); prefix != "" {
			h.Uname = Prefixed
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		if e.Info.IsDir() {
			continue
		}
		file, err := Open(root, e.Path)
		if err != nil {
			return err
		}
		if info, statErr := file.Stat(); statErr != nil || !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is no longer a file", e.Path)
		} else {
			_, err = io.CopyN(archive, file, h.Size)
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Create makes a file or directory, and the directories above it. A directory stays
// writable by its owner, so that it can be filled. A file must not exist.
func Create(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	if err := spec.CheckPath(name); err != nil {
		return err
	}
	if mode.IsDir() {
		return errors.Join(root.MkdirAll(name, 0o777), root.Chmod(name, mode.Perm()|0o700))
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode.Perm()), file.Close())
}

func checkKind(h *tar.Header) error {
	if h.Typeflag != tar.TypeReg && (h.Typeflag != tar.TypeDir || h.Size != 0) {
		return fmt.Errorf("%s is neither a file nor a directory", h.Name)
	}
	return nil
}

// Unpack creates an archive's current entry under the given name.
func Unpack(root *os.Root, name string, h *tar.Header, archive *tar.Reader) error {
	if err := checkKind(h); err != nil {
		return err
	}
	return Create(root, name, h.FileInfo().Mode(), archive)
}

// Each calls visit with the header of each entry of an archive. It refuses any that Pack would not write.
func Each(archive *tar.Reader, visit func(*tar.Header) error) error {
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := checkKind(h); err != nil {
			return err
		} else if err := visit(h); err != nil {
			return err
		}
	}
}
