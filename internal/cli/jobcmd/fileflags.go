package jobcmd

import (
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
)

// fileFlags are the flags of sandboxes, copies and snapshots.
type fileFlags struct {
	inputs, outputs, snapshots []string
	snapshot                   client.SnapshotSpec
}

func (f *fileFlags) addTo(flags *pflag.FlagSet, s *client.JobSpec) {
	flags.StringArrayVar(&f.inputs, "input", nil, "send `PATH` (a file, directory or glob) into each task's sandbox (repeatable)")
	flags.StringArrayVar(&s.Bundles, "data", nil, "put the bundle `NAME`, from sheaf data put, into each task's sandbox, read-only (repeatable)")
	flags.StringArrayVar(&f.outputs, "output", nil, "deliver `PATH` from each task's sandbox (repeatable)")
	flags.BoolVar(&s.Sandbox, "sandbox", false, "run each attempt in a private directory, as --input and --output do")
	flags.StringVar(&s.Replicate, "replicate", "", "`WHEN` slow tasks may be copied: on, off or auto (default with --output, --snapshot or --sandbox)")
	flags.StringArrayVar(&f.snapshots, "snapshot", nil, "`PATH` holds a task's progress, from which it can go on elsewhere (repeatable)")
	flags.Var(kit.Seconds(&f.snapshot.Every), "snapshot-every", "how often to take a snapshot (default 10m)")
	flags.StringVar(&f.snapshot.Signal, "snapshot-signal", "", "ask the task to save with the signal `NAME`, such as USR1")
	flags.Var(kit.Seconds(&f.snapshot.Grace), "snapshot-grace", "how long a task has to save (default 30s)")
	flags.StringVar((*string)(&f.snapshot.Save), "snapshot-save", "", "save the task, which is $SHEAF_PID, with this shell `COMMAND`")
	flags.StringVar((*string)(&f.snapshot.Restore), "snapshot-restore", "", "go on from a snapshot with this shell `COMMAND`")
}

func (f *fileFlags) apply(s *client.JobSpec) error {
	s.Inputs, s.Outputs = client.Texts(f.inputs...), client.Texts(f.outputs...)
	if snapshot := f.snapshot; len(f.snapshots) > 0 {
		snapshot.Paths = client.Texts(f.snapshots...)
		s.Snapshot = &snapshot
	} else if snapshot.Every+snapshot.Grace > 0 || snapshot.Signal != "" || snapshot.Save+snapshot.Restore != "" {
		return kit.Usage("the --snapshot-* flags need --snapshot PATH, which names the files that hold a task's progress")
	}
	return nil
}
