package spec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// Limits and defaults of a sandboxed job.
const (
	// MaxPaths bounds a job's patterns of each kind, and MaxFiles the files that one
	// task gets, saves or delivers.
	MaxPaths = 1000
	MaxFiles = 200_000
	// MaxTasksWithInputs bounds a job whose tasks each have inputs of their own.
	MaxTasksWithInputs = 10_000_000

	DefaultSnapshotEvery = 10 * time.Minute
	DefaultSnapshotGrace = 30 * time.Second
	leastSnapshotEvery   = 100 * time.Millisecond
	mostSnapshotGrace    = time.Hour
)

// Output is a pattern of files that a task must leave in its sandbox.
type Output struct {
	Path Template `cbor:"1,keyasint"`
	// Apart puts the files under a directory named by the task's index.
	Apart bool `cbor:"2,keyasint,omitempty"`
}

// Snapshot says how a task's progress is saved.
type Snapshot struct {
	Paths []Template    `cbor:"1,keyasint"`
	Every time.Duration `cbor:"2,keyasint"`
	// Grace is how long a task has to save when it is asked to.
	Grace time.Duration `cbor:"3,keyasint"`
	// Signal, such as "USR1", asks the task to save. Save is instead a command that
	// saves it, and Restore one that runs in place of the task's when there is a
	// snapshot.
	Signal  string     `cbor:"4,keyasint,omitempty"`
	Save    []Template `cbor:"5,keyasint,omitempty"`
	Restore []Template `cbor:"6,keyasint,omitempty"`
}

// SnapshotSignals are the signals that can ask for a snapshot.
var SnapshotSignals = []string{"USR1", "USR2", "TERM", "INT", "HUP", "QUIT", "ALRM", "URG", "XCPU", "TSTP"}

// Validate checks a snapshot's settings.
func (s *Snapshot) Validate() error {
	switch {
	case len(s.Paths) == 0:
		return errors.New("snapshots need --snapshot PATH, which names the files that hold a task's progress")
	case s.Every < leastSnapshotEvery:
		return fmt.Errorf("snapshots can be taken every %s at most", leastSnapshotEvery)
	case s.Grace <= 0 || s.Grace > mostSnapshotGrace:
		return fmt.Errorf("the grace time of a snapshot must be positive, and at most %s", mostSnapshotGrace)
	case s.Signal != "" && !slices.Contains(SnapshotSignals, s.Signal):
		return fmt.Errorf("the snapshot signal is %q, and must be one of %s", s.Signal, strings.Join(SnapshotSignals, ", "))
	case s.Signal != "" && s.Save != nil:
		return errors.New("a snapshot is asked for by a signal or by a save command, and not by both")
	}
	return nil
}

// CheckPath refuses a path that would leave a sandbox.
func CheckPath(name string) error {
	clean := path.Clean(name)
	switch {
	case name == "" || strings.ContainsRune(name, 0):
		return errors.New("a path is empty, or holds a NUL byte")
	case path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../"):
		return fmt.Errorf("%s leaves the sandbox: use a relative path without \"..\", from a directory that holds it", name)
	}
	return nil
}

// ParsePaths finds the placeholders in patterns of files.
func ParsePaths(patterns []string, sources Sources) ([]Template, error) {
	if len(patterns) > MaxPaths {
		return nil, fmt.Errorf("a job can name %d paths of each kind: name a directory or a glob", MaxPaths)
	}
	s, templates := newScope(sources), make([]Template, len(patterns))
	for i, pattern := range patterns {
		if len(pattern) > maxPathBytes {
			return nil, fmt.Errorf("the path %.60q is longer than the limit of %d bytes", pattern, maxPathBytes)
		}
		err := CheckPath(pattern)
		if err == nil {
			templates[i], err = s.parse(pattern)
		}
		if err != nil {
			return nil, err
		}
	}
	return templates, nil
}
