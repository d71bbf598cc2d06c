package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sheaf/internal/core"
	"sheaf/internal/server/contents"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// Hints is what a job says of its own tasks.
func Hints(ctx context.Context, stored *contents.Store, job *spec.Job) (hints core.Hints, err error) {
	err = cmp.Or(ReadSizes(ctx, stored, job, &hints), describeInputs(stored, job, &hints.Inputs, ctx.Err))
	return hints, err
}

// ReadSizes works out the sizes and powers of a job's tasks, which is the part of Hints that needs no inputs.
func ReadSizes(ctx context.Context, stored *contents.Store, job *spec.Job, hints *core.Hints) error {
	if job.Size == nil && job.Power == nil {
		return nil
	}
	var powers []float64
	count, indices := uint32(1), job.Sources.Indices()
	if job.Size.Varies() || job.Power.Varies() {
		count = job.Sources.Count()
	}
	for task := range count {
		values, err := job.Sources.Values(task, stored.Row)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if job.Size != nil {
			size, timed, err := spec.ParseSize(job.Size.Expand(indices.At(task), values))
			hints.Relative = hints.Relative || !timed && size > 0
			if hints.Sizes = append(hints.Sizes, size); err != nil {
				return fmt.Errorf("--size, for task %d: %w", indices.At(task), err)
			}
		}
		if job.Power != nil {
			power, level, err := spec.ParsePower(job.Power.Expand(indices.At(task), values))
			if powers, hints.Powers = append(powers, power), append(hints.Powers, level); err != nil {
				return fmt.Errorf("--power, for task %d: %w", indices.At(task), err)
			}
		}
	}
	for task, level := range core.PowerLevels(powers) {
		if level != policy.Medium {
			hints.Powers[task] = level
		}
	}
	return nil
}

// Follow adds to a job's hints the chains that begin with another's tasks, which wait for its own one by one.
// Chains that are all alike would not change their order.
func Follow(hints *core.Hints, job *spec.Job, later *core.Hints, child *spec.Job) {
	if len(later.Sizes) < 2 && later.Following == nil || job.Sources.Count() > spec.MaxDescribed {
		return
	}
	if hints.Following == nil {
		hints.Following = make([]float64, job.Sources.Count())
	}
	mine, theirs := job.Sources.Indices(), child.Sources.Indices()
	for task := range child.Sources.Count() {
		chain := 1.0
		if len(later.Sizes) > 0 {
			chain = later.Sizes[min(int(task), len(later.Sizes)-1)]
		}
		if later.Following != nil {
			chain += later.Following[task]
		}
		position, _ := mine.Position(theirs.At(task))
		hints.Following[position] = max(hints.Following[position], chain)
	}
}

// describeInputs tells placement what a job's tasks need.
func describeInputs(stored *contents.Store, job *spec.Job, inputs *core.Inputs, cancelled func() error) error {
	var common []spec.File
	for _, list := range job.Run.CommonLists() {
		files, err := stored.Inputs(list, 0)
		if err != nil {
			return err
		}
		common = append(common, files...)
	}
	inputs.SetCommon(spec.Contents(common))
	for task := uint32(0); job.TaskInputs != "" && task < job.Sources.Count(); task++ {
		files, err := stored.Inputs(job.TaskInputs, task)
		if err != nil {
			return err
		} else if err := cancelled(); err != nil {
			return err
		}
		inputs.AddTask(spec.Contents(files), spec.OwnSize(files))
	}
	return nil
}
