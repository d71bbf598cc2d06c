package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sheaf/internal/script"
	"sheaf/internal/spec"
)

// This file makes the files that a command asks for. A keeper does that, and not its worker, because it can
// act as the command's account, and is still there to clear up when the worker has been killed.

// scriptName is hidden, so that a task which copies $TMPDIR/* does not find it.
const scriptName = ".script"

// setupError is why a command's files could not be made.
type setupError struct{ error }

func cannot(what, path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return setupError{fmt.Errorf("cannot %s %s: %w", what, path, err)}
}

// furnish runs in the command's directory, and as its account. It returns the streams that have files, to be
// closed also after an error, and changes the command to use what it has made.
func (c *Command) furnish() (files [2]*os.File, err error) {
	for i, path := range c.Streams {
		if _, own := spec.StreamAt(path); path != "" && !own {
			if files[i], err = openStream(path); err != nil {
				return files, cannot("open the output file", path, err)
			}
		}
	}
	if c.ScratchIn == "" {
		return files, nil
	}
	if c.scratch, err = os.MkdirTemp(c.ScratchIn, "sheaf-task-"); err != nil {
		return files, cannot("make a directory in", c.ScratchIn, err)
	}
	c.Env = append(slices.DeleteFunc(c.Env, func(pair string) bool { return strings.HasPrefix(pair, "TMPDIR=") }), "TMPDIR="+c.scratch)
	if c.Script != "" {
		// It is given to its interpreter, since a temporary directory may not let programs run.
		path := filepath.Join(c.scratch, scriptName)
		if err := os.WriteFile(path, []byte(c.Script), 0o700); err != nil {
			return files, cannot("store the script in", c.ScratchIn, err)
		}
		c.Args = slices.Concat(c.Args[:c.ScriptAt], script.Interpreter(c.Script), []string{path}, c.Args[c.ScriptAt+1:])
	}
	return files, nil
}

// openStream makes missing directories.
func openStream(path string) (*os.File, error) {
	file, err := openToAppend(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			file, err = openToAppend(path)
		}
	}
	if info, statErr := file.Stat(); statErr == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		for _, line := range []*os.File{os.Stdin, os.Stdout} { // as through a link to /dev/stdout
			if own, _ := line.Stat(); os.SameFile(info, own) {
				return file, errors.New("it leads to the keeper's own pipe")
			}
		}
	}
	return file, err
}

// clearScratch comes when the command's processes are gone.
func (c *Command) clearScratch() {
	if c.scratch == "" {
		return
	}
	_ = as(c.Account, func() error {
		if os.RemoveAll(c.scratch) == nil {
			return nil
		}
		_ = filepath.WalkDir(c.scratch, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() { // it was left read-only
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		return os.RemoveAll(c.scratch)
	})
}

// prepare finds a command's program, and gives it its files. Those of them that are not the
// keeper's pipes are closed by release.
func (c *Command) prepare(pipes [2]*os.File) (program string, streams [2]*os.File, release func(), err error) {
	var files [2]*os.File
	err = as(c.Account, func() (err error) {
		if err := os.Chdir(c.Dir); err != nil {
			return &directoryError{err}
		}
		if files, err = c.furnish(); err == nil {
			program, err = lookPath(c)
		}
		return err
	})
	for i, file := range files {
		if streams[i] = file; file == nil {
			streams[i] = pipes[i]
		}
	}
	for i, path := range c.Streams {
		if other, own := spec.StreamAt(path); own {
			streams[i] = cmp.Or(files[other], pipes[other])
		}
	}
	return program, streams, func() { _, _ = files[0].Close(), files[1].Close(); leave() }, err
}
