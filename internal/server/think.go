package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file does for the core what is too slow for a round.

// followDepth is how many jobs down a chain of single tasks' dependencies is followed, outside a submission.
const followDepth = 8

// profile works out an accepted job's hints, and ranks its tasks.
func (g *grid) profile(ctx context.Context, id int64, job *spec.Job) (*core.Profile, error) {
	hints, err := g.hints(ctx, job)
	if err == nil {
		err = g.followDependents(ctx, id, job, &hints, map[int64]*core.Hints{}, followDepth)
	}
	if err != nil {
		return nil, err
	}
	return g.scheduler().Prepare(job, hints), nil
}

func (g *grid) followDependents(ctx context.Context, id int64, job *spec.Job, hints *core.Hints, known map[int64]*core.Hints, depth int) error {
	children := map[int64]*spec.Job{}
	err := g.read(func() error {
		for _, child := range g.core.Dependents(id) {
			if s := g.core.Spec(child); depth > 0 && slices.ContainsFunc(s.After, func(d spec.Dependency) bool { return d.Job == id && d.For == spec.ForEach }) {
				children[child] = s
			}
		}
		return nil
	})
	for child, s := range children {
		if known[child] == nil && err == nil {
			known[child] = &core.Hints{}
			err = cmp.Or(g.readHints(ctx, s, known[child]), g.followDependents(ctx, child, s, known[child], known, depth-1))
		}
		if err == nil {
			follow(hints, job, known[child], s)
		}
	}
	return err
}

// follow adds to a job's hints the chains that begin with another's tasks, which wait for its own one by one.
// Chains that are all alike would not change their order.
func follow(hints *core.Hints, job *spec.Job, later *core.Hints, child *spec.Job) {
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

// hints is what a job says of its own tasks.
func (g *grid) hints(ctx context.Context, job *spec.Job) (hints core.Hints, err error) {
	err = cmp.Or(g.readHints(ctx, job, &hints), g.describeInputs(job, &hints.Inputs, ctx.Err))
	return hints, err
}

// readHints works out the sizes and powers.
func (g *grid) readHints(ctx context.Context, job *spec.Job, hints *core.Hints) error {
	if job.Size == nil && job.Power == nil {
		return nil
	}
	var powers []float64
	count, indices := uint32(1), job.Sources.Indices()
	if job.Size.Varies() || job.Power.Varies() {
		count = job.Sources.Count()
	}
	for task := range count {
		values, err := job.Sources.Values(task, g.lists.row)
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

// think starts on what a round has asked for. The caller holds mu.
func (g *grid) think(effects core.Effects) {
	for _, id := range effects.Uninformed {
		job := g.core.Spec(id)
		g.ponder(func(ctx context.Context) func() {
			profile, err := g.profile(ctx, id, job)
			if err != nil && ctx.Err() == nil {
				g.log.Warn("a job goes on without its sizes", "job", id, "error", err)
			}
			if err != nil {
				return nil
			}
			return func() {
				if now := g.core.Spec(id); now != nil && now.Run.Upstream == job.Run.Upstream { // or else it has a newer one
					g.core.Inform(id, profile)
				}
			}
		})
	}
	for _, id := range effects.Unsupplied {
		job := g.core.Spec(id)
		g.thinkers.Go(func() {
			g.supplying.Lock()
			defer g.supplying.Unlock()
			g.supply(id, job)
		})
	}
	for _, question := range effects.Questions {
		g.ponder(func(ctx context.Context) func() {
			for question.Advance() {
				if ctx.Err() != nil {
					return nil
				}
			}
			return func() { g.core.Advise(question) }
		})
	}
}

// ponder runs a thought, one at a time so that they take one core at most, and then applies its
// conclusion, if it has one, in a round.
func (g *grid) ponder(thought func(context.Context) func()) {
	g.thinkers.Go(func() {
		g.thinking.Lock()
		conclude := thought(g.life)
		if g.thinking.Unlock(); conclude == nil {
			return
		}
		select {
		case g.inbox <- event{apply: func() error { conclude(); return nil }}:
		case <-g.life.Done():
		}
	})
}
