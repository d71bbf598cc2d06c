package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Validate checks everything that does not depend on the grid.
func (j *Job) Validate() error {
	if err := j.Sources.Validate(); err != nil && !j.Run.Resident {
		return err
	}
	for _, limit := range []struct {
		name            string
		value, low, top int64
	}{
		{"cpus", int64(j.Run.Needs.CPUs), 1, MaxCount},
		{"gpus", int64(j.Run.Needs.GPUs), 0, MaxCount},
		{"memory", j.Run.Needs.Memory, 0, 1 << 60},
		{"nodes", int64(j.Nodes), 0, MaxNodes},
		{"retries", int64(j.Retries), 0, maxRetries},
		{"max-failures", int64(j.MaxFailures), 0, MaxTasks},
		{"max-running", int64(j.MaxRunning), 0, MaxTasks},
		{"max-output", j.Run.MaxOutput, 1, 1 << 60},
		{"priority", int64(j.Priority), -MaxPriority, MaxPriority},
	} {
		if limit.value < limit.low || limit.value > limit.top {
			return fmt.Errorf("%s is %d, and must be from %d to %d", limit.name, limit.value, limit.low, limit.top)
		}
	}
	switch {
	case j.Run.TimeLimit < 0:
		return errors.New("the time limit is negative")
	case len(j.After) > maxAfter:
		return fmt.Errorf("a job can wait for %d others", maxAfter)
	case j.Parents != nil && j.Batch != nil:
		return errors.New("a graph of tasks cannot run in batches")
	case j.Batch != nil && j.Run.Snapshot != nil:
		return errors.New("--batch cannot go with --snapshot, since a snapshot is one task's")
	case j.MaxWait < 0:
		return errors.New("the maximum wait is negative")
	case j.OnLost != Rerun && j.OnLost != Wait && j.OnLost != Fail:
		return fmt.Errorf("on-lost is %q, and must be rerun, wait or fail", j.OnLost)
	case len(j.Name) > MaxNameBytes || !utf8.ValidString(j.Name) || strings.ContainsFunc(j.Name, unicode.IsControl):
		return fmt.Errorf("a job's name must be one line of text, of at most %d bytes", MaxNameBytes)
	}
	return cmp.Or(j.validateStrings(), j.validateParents(), j.validateCounted(), j.ValidateProcess())
}

var resourceName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]{0,63}$`)

// CheckResource refuses what cannot be an amount of a countable resource.
func CheckResource(name string, count int) error {
	switch {
	case !resourceName.MatchString(name):
		return fmt.Errorf("%q cannot be a resource's name: use up to 64 letters, digits, dots, dashes and underscores, starting with a letter", name)
	case slices.Contains([]string{"cpu", "cpus", "gpu", "gpus", "memory"}, strings.ToLower(name)):
		return fmt.Errorf("%s is no countable resource: there are --cpus, --gpus and --memory for that", name)
	case count < 0 || count > MaxCount:
		return fmt.Errorf("the count of %s is %d, and must be from 0 to %d", name, count, MaxCount)
	}
	return nil
}

func (j *Job) validateCounted() error {
	for _, r := range j.Resources {
		if err := CheckResource(r.Name, r.Count); err != nil {
			return err
		} else if r.Count == 0 {
			return fmt.Errorf("a task cannot need 0 of %s", r.Name)
		}
	}
	switch {
	case len(j.Resources) > maxResources || len(j.Queues) > MaxJobs:
		return fmt.Errorf("a job can name %d resources and %d queues", maxResources, MaxJobs)
	case j.GPUShare < 0 || j.GPUShare >= 1000 || j.GPUShare > 0 && j.Run.Needs.GPUs > 0:
		return errors.New("gpus must be a whole number, or a part of one GPU from 0.001 up")
	case j.Nodes > 1 && (j.Batch != nil || j.Run.Snapshot != nil || j.Run.Resident || j.GPUShare > 0 || j.Repeatable):
		return errors.New("--nodes cannot go with --batch, --snapshot, --replicate on or a part of a GPU")
	}
	return nil
}

func (j *Job) validateStrings() error {
	if len(j.Typed) == 0 || j.Typed[0] == "" {
		return errors.New("the command is empty")
	}
	size := 0
	for _, list := range [][]string{j.Typed, j.Run.Env, {j.Run.Dir, j.Run.Script}} {
		for _, s := range list {
			if strings.ContainsRune(s, 0) {
				return errors.New("a command, its directory and its environment cannot hold a NUL byte")
			}
			size += len(s) + 1
		}
	}
	if size > MaxCommandBytes && j.Run.Script != "" {
		return fmt.Errorf("the script and its environment take %d bytes, and the limit is %d", size, MaxCommandBytes)
	} else if size > MaxCommandBytes {
		return fmt.Errorf("the command and its environment take %d bytes, and the limit is %d: put the script in a file",
			size, MaxCommandBytes)
	}
	for _, pair := range j.Run.Env {
		if strings.IndexByte(pair, '=') < 1 {
			return fmt.Errorf("the environment entry %q is not NAME=VALUE", pair)
		}
	}
	return nil
}
