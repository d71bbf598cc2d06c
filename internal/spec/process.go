package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// This file has what a job says of its tasks' processes: where their output goes, how they are
// signalled, and what their exit codes mean.

// Limits of a job's labels.
const (
	maxLabels     = 64
	MaxLabelBytes = 64 << 10 // all together
	maxPathBytes  = 4096
)

var variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// ParseStreams reads the paths of stdout and stderr. Beside placeholders they can have ${NAME}, for a
// variable of the task's environment. An empty path gives nil.
func ParseStreams(paths [2]string, sources Sources) (streams [2]Template, err error) {
	s := newScope(sources)
	for i, path := range paths {
		if strings.ContainsRune(path, 0) || len(path) > maxPathBytes {
			return streams, fmt.Errorf("the path of a stream can have %d bytes, and no NUL among them", maxPathBytes)
		}
		names := variable.FindAllStringSubmatch(path, -1)
		for place, text := range variable.Split(path, -1) {
			if text != "" {
				parts, err := s.parse(text)
				if streams[i] = append(streams[i], parts...); err != nil {
					return streams, err
				}
			}
			if place < len(names) {
				streams[i] = append(streams[i], Part{Variable: names[place][1]})
			}
		}
	}
	return streams, nil
}

// StreamAt tells the paths by which a process reaches its own stdout, which is 0, or its stderr.
func StreamAt(path string) (stream int, found bool) {
	stream, found = map[string]int{"/dev/stdout": 0, "/dev/fd/1": 0, "/proc/self/fd/1": 0, "/dev/stderr": 1, "/dev/fd/2": 1, "/proc/self/fd/2": 1}[path]
	return stream, found
}

// ExpandPath is Expand for the path of a stream.
func (t Template) ExpandPath(index int64, values []string, getenv func(string) string) string {
	var path strings.Builder
	for i, part := range t {
		if part.Variable != "" {
			path.WriteString(getenv(part.Variable))
		} else {
			path.WriteString(t[i:i+1].Expand(index, values))
		}
	}
	return path.String()
}

// Signals are sent to all of a task's processes, and are named as in "USR1".
type Signals struct {
	// Stop takes the place of TERM.
	Stop string `cbor:"1,keyasint,omitempty"`
	// Suspend comes shortly before the task is suspended.
	Suspend string `cbor:"2,keyasint,omitempty"`
	// Warn comes once it has run for WarnAfter.
	Warn      string        `cbor:"3,keyasint,omitempty"`
	WarnAfter time.Duration `cbor:"4,keyasint,omitempty"`
}

// NewSignals takes names as users write them.
func NewSignals(stop, suspend, warn string, warnAfter time.Duration) Signals {
	return Signals{SignalName(stop), SignalName(suspend), SignalName(warn), warnAfter}
}

// SignalName gives a signal's name as it is stored.
func SignalName(text string) string { return strings.TrimPrefix(strings.ToUpper(text), "SIG") }

func (s Signals) validate() error {
	for i, name := range []string{s.Stop, s.Suspend, s.Warn} {
		if name != "" && (i > 0 || name != "KILL") && !slices.Contains(SnapshotSignals, name) {
			return fmt.Errorf("a signal is %q, and must be one of %s, or for stopping KILL", name, strings.Join(SnapshotSignals, ", "))
		}
	}
	if (s.Warn != "") != (s.WarnAfter > 0) || s.WarnAfter < 0 {
		return errors.New("--warn-signal and --warn-after go together")
	}
	return nil
}

// ValidateProcess is a part of [Job.Validate].
func (j *Job) ValidateProcess() error {
	run := &j.Run
	coded, redirected := len(run.RequeueOn)+len(j.HoldOn) > 0, j.StreamPaths != [2]string{}
	for _, code := range slices.Concat(run.RequeueOn, j.HoldOn) {
		if code < 1 || code > 255 || len(run.RequeueOn)+len(j.HoldOn) > 255 {
			return errors.New("--requeue-on and --hold-on take exit codes from 1 to 255, each once")
		} else if slices.Contains(run.RequeueOn, code) && slices.Contains(j.HoldOn, code) {
			return fmt.Errorf("the exit code %d cannot both requeue and hold", code)
		}
	}
	switch {
	case run.Resident && (coded || redirected || run.Script != "" || run.Scratch || run.Signals != Signals{}):
		return errors.New("calls share their process, so they have no streams, signals, exit codes or files of their own")
	case run.Interactive() && (coded || redirected):
		return errors.New("an interactive job runs once, and its output goes to its user")
	case coded && j.Batch != nil:
		return errors.New("--requeue-on and --hold-on cannot go with --batch, since an exit code would be that of several tasks")
	case run.Script != "" && j.Shell:
		return errors.New("--spool cannot go with --shell, since the script is the command")
	case run.SoftMemory && run.Needs.Memory == 0:
		return errors.New("--soft-memory needs --memory")
	}
	return cmp.Or(run.Signals.validate(), validateLabels(j.Labels))
}

func validateLabels(labels map[string]string) error {
	size, sound := 0, true
	for key, value := range labels {
		size += len(key) + len(value)
		sound = sound && key != "" && utf8.ValidString(key) && utf8.ValidString(value) &&
			!strings.ContainsFunc(key, func(r rune) bool { return r == '=' || unicode.IsControl(r) })
	}
	if !sound {
		return errors.New("a label is KEY=VALUE, in UTF-8, with a key of one line")
	} else if len(labels) > maxLabels || size > MaxLabelBytes {
		return fmt.Errorf("a job can have %d labels, of %d KiB together", maxLabels, MaxLabelBytes>>10)
	}
	return nil
}
