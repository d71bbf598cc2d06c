package owner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"sheaf/internal/probe"
)

// A pause is an empty file, one for each user, whose modification time is the pause's
// end. It is in a directory that every account can write to, because the owner's
// account is seldom the worker's.
const pausePrefix = "sheaf-pause-"

func pauseDir() string {
	shared := "/var/tmp"
	if runtime.GOOS == "windows" {
		shared = os.Getenv("PUBLIC")
	}
	return cmp.Or(os.Getenv("SHEAF_PAUSE_DIR"), shared)
}

func ownPause() string { return filepath.Join(pauseDir(), pausePrefix+probe.UID()) }

// Pause makes this machine count as in use until a time.
func Pause(until time.Time) error {
	f, err := os.CreateTemp(pauseDir(), ".sheaf-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	return cmp.Or(f.Close(), os.Chtimes(f.Name(), until, until), os.Rename(f.Name(), ownPause()))
}

// Unpause ends this user's pause.
func Unpause() error {
	err := os.Remove(ownPause())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Paused senses every user's pause.
func Paused() Sensor {
	return Sensor{"the pause sensor", func(context.Context) (string, error) {
		entries, err := os.ReadDir(pauseDir())
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), pausePrefix) {
				continue
			}
			if info, err := entry.Info(); err == nil && info.ModTime().After(time.Now()) {
				return "paused until " + info.ModTime().Format("Mon 2 Jan 15:04"), nil
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return "", err
	}}
}
