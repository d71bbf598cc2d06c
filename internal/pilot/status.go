package pilot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/disk"
	"sheaf/internal/pilot/fleet"
)

// This file is a fleet's directory: its state, and a token and a log for each pilot.

const (
	stateVersion = 1
	stateFile    = "state.json"
	tokenSuffix  = ".token"
	logSuffix    = ".log"
	// quotedLines is how many of the last lines of a pilot's log go into its failure.
	quotedLines = 3
)

// Status is what is known of a fleet, as of when it was Updated.
type Status struct {
	Name   string `json:"name"`
	System string `json:"system"`
	Grid   string `json:"grid"`
	// Active is set while a process submits for it.
	Active  bool      `json:"active"`
	Updated time.Time `json:"updated"`
	// Dir has the pilots' logs.
	Dir       string         `json:"dir"`
	Slots     int            `json:"slots"`
	TimeLimit client.Seconds `json:"time_limit"`
	MaxPilots int            `json:"max_pilots"`
	Demand    clientx.Demand `json:"demand"`
	fleet.Fleet
	LastError *Trouble `json:"last_error,omitempty"`
}

// Trouble is something that went wrong, in the words of whatever it came from.
type Trouble struct {
	At      time.Time `json:"at"`
	Message string    `json:"message"`
}

type storedStatus struct {
	Version int `json:"version"`
	Status
}

// Read describes the fleet in a directory. The error is [fs.ErrNotExist] if there is none.
func Read(dir string) (Status, error) {
	s, err := load(dir)
	if err != nil {
		return s, err
	}
	lock, err := disk.Lock(dir)
	if s.Active = errors.Is(err, disk.ErrLocked); s.Active {
		return s, nil
	} else if err != nil {
		return s, err
	}
	return s, lock.Close()
}

func load(dir string) (Status, error) {
	path := filepath.Join(dir, stateFile)
	remedy := fmt.Sprintf("remove it, and cancel any queued jobs named %s%s-* yourself", jobPrefix, filepath.Base(dir))
	var stored storedStatus
	if err := disk.ReadJSON(path, stateVersion, &stored, remedy); err != nil {
		return Status{}, err
	} else if stored.Prefix == "" {
		return Status{}, disk.Damaged(path, errors.New("it has no prefix"), remedy)
	}
	stored.Dir = dir
	return stored.Status, nil
}

func (s *Status) save() error {
	stored := storedStatus{stateVersion, *s}
	stored.Pilots, stored.Ended = append([]fleet.Pilot{}, s.Pilots...), append([]fleet.Pilot{}, s.Ended...) // and never null
	return disk.WriteJSON(filepath.Join(s.Dir, stateFile), stored)
}

// claim locks a directory. It tries for a moment, since [Read] locks it too.
func claim(dir string) (lock io.Closer, err error) {
	for range 10 {
		if lock, err = disk.Lock(dir); !errors.Is(err, disk.ErrLocked) {
			return lock, err
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, fmt.Errorf("pilots named %s are being submitted already (%s is locked): give these another --name", filepath.Base(dir), dir)
}

func (c *Config) file(pilot, suffix string) string { return filepath.Join(c.Dir, pilot+suffix) }

// tidy removes the tokens that no pilot waits for, and the logs of those that are no longer remembered.
func (s *Status) tidy() error {
	kept := map[string]bool{}
	for _, p := range slices.Concat(s.Pilots, s.Ended) {
		kept[p.Name+logSuffix], kept[p.Name+tokenSuffix] = true, p.State == fleet.Queued || p.State == fleet.Starting
	}
	files, err := os.ReadDir(s.Dir)
	for _, f := range files {
		if suffix := filepath.Ext(f.Name()); (suffix == logSuffix || suffix == tokenSuffix) && !kept[f.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, f.Name())))
		}
	}
	return err
}

// lastWords is the end of a log. It is not found if the pilot has written none.
func lastWords(path string) (words string, found bool) {
	f, err := os.Open(path)
	if err != nil {
		return "", !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	_, _ = f.Seek(-8*maxQuoted, io.SeekEnd) // which fails if it is shorter
	data, _ := io.ReadAll(io.LimitReader(f, 8*maxQuoted))
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return excerpt(strings.Join(lines[max(len(lines)-quotedLines, 0):], "\n")), true
}
