package worker

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"sheaf/internal/layout"
	"sheaf/internal/proc"
	"sheaf/internal/spec"
)

// inherited lists the variables that a task gets from its worker, besides LC_*.
// Anything else might be the worker's secret, or a stale id from the batch system
// that started it.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR",
	// Programs on Windows do not start without these.
	"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA",
}

func variableName(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

func baseEnvironment(config *Config) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name := variableName(pair)
		return !config.Private && !slices.Contains(inherited, name) && !strings.HasPrefix(name, "LC_")
	})
	return append(env, config.Env...)
}

// environment is a task's: the worker's part, the job's, and then Sheaf's own
// variables, each overriding what came before.
func (w *Worker) environment(a *attempt, dir string) []string {
	base := w.env
	if a.account != nil { // root's TMPDIR may be closed to it
		base = slices.DeleteFunc(slices.Clone(base), func(pair string) bool { return variableName(pair) == "TMPDIR" })
		base = slices.Concat(base, accountEnvironment(a, dir), w.config.Env)
	}
	env := slices.Concat(base, a.Run.Env, []string{
		"PWD=" + dir,
		"SHEAF_JOB=" + strconv.FormatInt(a.Job, 10),
		"SHEAF_TASK=" + strconv.FormatInt(a.Index, 10),
		"SHEAF_ITEM=" + spec.Item(a.Values),
		"SHEAF_ATTEMPT=" + strconv.Itoa(a.Number),
		"SHEAF_WORKER=" + w.config.Name,
		"SHEAF_CPUS=" + strconv.Itoa(a.Run.Needs.CPUs),
		"SHEAF_QUEUE=" + cmp.Or(a.Queue, layout.DefaultQueue),
		"SHEAF_HOSTNAME=" + w.hostname,
		"SHEAF_PLATFORM=" + runtime.GOOS + "/" + runtime.GOARCH,
	})
	if len(a.Batch) > 1 { // one item would pass for all
		env = slices.DeleteFunc(env, func(pair string) bool { return variableName(pair) == "SHEAF_ITEM" })
	}
	if len(a.GPUs) > 0 || w.hidesGPUs {
		devices := make([]string, len(a.GPUs))
		for i, gpu := range a.GPUs {
			devices[i] = w.devices[gpu]
		}
		env = append(env, "CUDA_VISIBLE_DEVICES="+strings.Join(devices, ","))
	}
	at, merged := make(map[string]int, len(env)), env[:0]
	for _, pair := range env {
		if i, seen := at[variableName(pair)]; seen {
			merged[i] = pair
		} else {
			at[variableName(pair)], merged = len(merged), append(merged, pair)
		}
	}
	return merged
}

// variableValue finds a variable's last value.
func variableValue(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if variableName(pair) == variableName(name) {
			return pair[len(name)+1:]
		}
	}
	return ""
}

// personalise gives the task's own command its files and signals.
func (w *Worker) personalise(a *attempt, command *proc.Command) {
	run := a.Run
	if command.Signals, command.Script = run.Signals, run.Script; run.Scratch || run.Script != "" {
		// The job's own TMPDIR may be the submitting machine's, and root's may be closed to an account.
		if command.ScratchIn = cmp.Or(variableValue(w.config.Env, "TMPDIR"), os.TempDir()); a.account != nil && !reachable(command.ScratchIn) {
			command.ScratchIn = "/tmp"
		}
	}
	for i, name := range []string{"SHEAF_STDOUT", "SHEAF_STDERR"} {
		command.Env = slices.DeleteFunc(command.Env, func(pair string) bool { return variableName(pair) == name })
		if run.Streams[i] == nil {
			continue
		}
		path := run.Streams[i].ExpandPath(a.Index, a.Values, func(name string) string { return variableValue(command.Env, name) })
		if !filepath.IsAbs(path) {
			path = strings.TrimSuffix(command.Dir, "/") + "/" + path
		}
		command.Streams[i], command.Env = path, append(command.Env, name+"="+path)
	}
}
