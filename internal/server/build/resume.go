package build

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
)

// Resumed returns the tasks of a new job whose items succeeded in an earlier one.
// Items are matched by value, so a list may have grown, shrunk or been shuffled.
func (b *Builder) Resumed(old *core.TasksView, job *spec.Job) (*roaring.Bitmap, error) {
	switch was := old.Spec; {
	case !slices.Equal(was.Typed, job.Typed) || was.Shell != job.Shell:
		return nil, refusal.New(client.CodeInvalid, "the command has changed since the run that would be resumed, which was: %s", strings.Join(was.Typed, " "))
	case was.Run.Dir != job.Run.Dir:
		return nil, refusal.New(client.CodeInvalid, "the directory has changed since the run that would be resumed, which was in %q", was.Run.Dir)
	case !sameEncoding(was.Run.Command, job.Run.Command):
		return nil, refusal.New(client.CodeInvalid, "the columns or sources have changed since the run that would be resumed")
	case !sameEncoding(was.Run.Outputs, job.Run.Outputs) || was.StreamPaths != job.StreamPaths:
		return nil, refusal.New(client.CodeInvalid, "the outputs have changed since the run that would be resumed")
	case sameEncoding(was.Sources, job.Sources):
		return old.Succeeded, nil
	}
	return b.matchItems(old, job)
}

func sameEncoding(a, b any) bool { return bytes.Equal(codec.Marshal(a), codec.Marshal(b)) }

func (b *Builder) matchItems(old *core.TasksView, job *spec.Job) (*roaring.Bitmap, error) {
	// Where the index names a task's files, an item that has moved is not done.
	hasIndex := func(t spec.Template) bool {
		return slices.ContainsFunc(t, func(p spec.Part) bool { return p.Index || p.Variable == "SHEAF_TASK" })
	}
	byIndex := slices.ContainsFunc(slices.Concat(job.Run.Command, job.Run.Streams[:]), hasIndex) ||
		slices.ContainsFunc(job.Run.Outputs, func(o spec.Output) bool { return o.Apart || hasIndex(o.Path) })
	type digest [16]byte
	digestOf := func(sources spec.Sources, task uint32) (digest, error) {
		values, err := sources.Values(task, b.Stored.Row)
		if byIndex {
			values = append(values, strconv.FormatInt(sources.Indices().At(task), 10))
		}
		sum := sha256.Sum256(codec.Marshal(values))
		if err == nil {
			err = b.Context.Err()
		}
		return digest(sum[:]), err
	}
	// An item that appears twice is two tasks, so successes are counted.
	successes := map[digest]int32{}
	for task := range roaring.Values(old.Succeeded) {
		d, err := digestOf(old.Spec.Sources, task)
		if err != nil {
			return nil, err
		}
		successes[d]++
	}
	done := roaring.New()
	for task, count := uint32(0), job.Sources.Count(); task < count && len(successes) > 0; task++ {
		d, err := digestOf(job.Sources, task)
		if err != nil {
			return nil, err
		}
		if successes[d] > 0 {
			done.Add(task)
			if successes[d]--; successes[d] == 0 {
				delete(successes, d)
			}
		}
	}
	done.RunOptimize()
	return done, nil
}
