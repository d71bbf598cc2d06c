package jobcmd

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/script"
)

// processFlags are the flags of a task's streams, files, signals and exit codes.
type processFlags struct{ spool bool }

func (f *processFlags) addTo(flags *pflag.FlagSet, s *client.JobSpec) {
	flags.StringVar((*string)(&s.Stdout), "stdout", "", "append stdout to `PATH`, which may have placeholders and ${VARIABLES}, instead of to the log")
	flags.StringVar((*string)(&s.Stderr), "stderr", "", "append stderr to `PATH`, as --stdout does")
	flags.BoolVar(&f.spool, "spool", false, "store the command's script with the job, so that it can be changed or removed meanwhile")
	flags.BoolVar(&s.Scratch, "scratch", false, "give each attempt a TMPDIR of its own, which is removed when it ends")
	flags.StringVar(&s.Signals.Stop, "stop-signal", "", "stop a task with the signal `NAME`, and KILL 5 s later (default TERM)")
	flags.StringVar(&s.Signals.Suspend, "suspend-signal", "", "send the signal `NAME` a second before a task is suspended")
	flags.StringVar(&s.Signals.Warn, "warn-signal", "", "send the signal `NAME` once a task has run for --warn-after")
	flags.Var(kit.Seconds(&s.Signals.WarnAfter), "warn-after", "when to send --warn-signal")
	flags.Var((*exitCodes)(&s.RequeueOn), "requeue-on", "run a task again, at no cost to --retries, if it exits with `CODE` (repeatable)")
	flags.Var((*exitCodes)(&s.HoldOn), "hold-on", "hold a task that exits with `CODE`, or cannot start (repeatable)")
}

func (f *processFlags) apply(s *client.JobSpec) error {
	if !f.spool {
		return nil
	} else if len(s.Command) == 0 || s.Command[0] == "-" || s.Shell {
		return kit.Usage("--spool needs a command that is a script's file, and cannot go with --shell")
	}
	text, err := readFile(string(s.Command[0]), script.Read)
	if s.Script = client.Text(text); err == nil && text == "" {
		return kit.Usage("--spool: %s is empty", s.Command[0])
	}
	return err
}

// exitCodes is a repeatable flag of lists such as 75,99.
type exitCodes []int

func (e *exitCodes) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		code, err := strconv.ParseUint(strings.TrimSpace(word), 10, 8)
		if err != nil || code == 0 {
			return errors.New("write exit codes from 1 to 255")
		} else if !slices.Contains(*e, int(code)) {
			*e = append(*e, int(code))
		}
	}
	return nil
}

func (*exitCodes) String() string { return "" }
func (*exitCodes) Type() string   { return "stringArray" }

// labels is a repeatable flag of KEY=VALUE.
type labels map[string]string

func (l *labels) Set(text string) error {
	key, value, paired := strings.Cut(text, "=")
	if key == "" || !paired {
		return errors.New("write KEY=VALUE")
	} else if *l == nil {
		*l = labels{}
	}
	(*l)[key] = value
	return nil
}

// String leaves out those with a slash in their keys, which are programs' own.
func (l *labels) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(*l)) {
		if !strings.Contains(key, "/") {
			pairs = append(pairs, key+"="+(*l)[key])
		}
	}
	return strings.Join(pairs, " ")
}

func (*labels) Type() string { return "stringArray" }
