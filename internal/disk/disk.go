// Package disk writes files so that a crash leaves the old content or the new,
// and watches free space.
package disk

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"

	usage "github.com/shirou/gopsutil/v4/disk"
)

// WriteFile replaces a file durably. Only its owner can read it.
func WriteFile(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	if _, err := f.Write(data); err != nil {
		Discard(f)
		return err
	}
	return Commit(f, path)
}

// Ensure is WriteFile, unless the file has that content already. A start that changes nothing then needs no space.
func Ensure(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return SyncDir(filepath.Dir(path)) // an earlier write may have stopped short of that
	}
	return WriteFile(path, data)
}

// Commit syncs and closes a temporary file, and gives it its name. If that fails
// the file is removed.
func Commit(f *os.File, path string) error {
	err := errors.Join(f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Discard closes and removes a temporary file.
func Discard(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// SyncDir makes a directory's entries durable. Windows has no such call.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Free is the number of bytes that can still be written under a directory. A
// file system that does not say counts as endless.
func Free(dir string) int64 {
	stat, err := usage.Usage(dir)
	if err != nil || stat.Total == 0 {
		return math.MaxInt64
	}
	return int64(min(stat.Free, math.MaxInt64))
}
