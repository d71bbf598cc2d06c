package worker

import (
	"os"
	"path/filepath"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

const (
	unfinishedFile = "attempt"
	// maxContinued is how often an attempt is continued from one snapshot. A task
	// that brings its worker down each time is then left to the server to count.
	maxContinued = 2
)

// unfinished is what a restarted worker needs, beside a snapshot, to continue an
// attempt before it has reconnected. Its version is that of snapshots.
type unfinished struct {
	Version    int             `cbor:"1,keyasint"`
	Assignment wire.Assignment `cbor:"2,keyasint"`
	Run        *spec.Run       `cbor:"3,keyasint"`
	Continued  int             `cbor:"4,keyasint,omitempty"`
}

func saveUnfinished(dir string, u unfinished) error {
	u.Version = snapshotVersion
	return disk.WriteFile(filepath.Join(dir, unfinishedFile), codec.Marshal(u))
}

// continueUnfinished starts the attempts that an earlier run left snapshots of, and
// removes the rest. The caller holds mu.
func (w *Worker) continueUnfinished(now time.Duration) {
	entries, _ := os.ReadDir(w.snapshots)
	for _, entry := range entries {
		dir := filepath.Join(w.snapshots, entry.Name())
		var u unfinished
		data, err := os.ReadFile(filepath.Join(dir, unfinishedFile))
		usable := err == nil && codec.Unmarshal(data, &u) == nil && u.Version <= snapshotVersion &&
			u.Run != nil && !u.Run.Once && u.Continued < maxContinued
		if u.Continued++; usable && saveUnfinished(dir, u) == nil && w.state.Continue(now, u.Assignment, u.Run) {
			w.config.Log.Info("continuing a task from its snapshot", "job", u.Assignment.Job, "task", u.Assignment.Index)
		} else {
			_ = os.RemoveAll(dir) // the server has its own copy
		}
	}
}
