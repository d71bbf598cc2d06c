package server

import (
	"context"
	"errors"
	"fmt"

	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file does for the core what is too slow for a round.

// profile works out a job's hints, and ranks its tasks.
func (g *grid) profile(ctx context.Context, job *spec.Job) (*core.Profile, error) {
	var hints core.Hints
	var powers []float64
	count, indices := uint32(1), job.Sources.Indices()
	if job.Size.Varies() || job.Power.Varies() {
		count = job.Sources.Count()
	}
	for task := range count {
		values, err := job.Sources.Values(task, g.lists.row)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if job.Size != nil {
			size, timed, err := spec.ParseSize(job.Size.Expand(indices.At(task), values))
			hints.Relative = hints.Relative || !timed && size > 0
			if hints.Sizes = append(hints.Sizes, size); err != nil {
				return nil, fmt.Errorf("--size, for task %d: %w", indices.At(task), err)
			}
		}
		if job.Power != nil {
			power, level, err := spec.ParsePower(job.Power.Expand(indices.At(task), values))
			if powers, hints.Powers = append(powers, power), append(hints.Powers, level); err != nil {
				return nil, fmt.Errorf("--power, for task %d: %w", indices.At(task), err)
			}
		}
	}
	for task, level := range core.PowerLevels(powers) {
		if level != policy.Medium {
			hints.Powers[task] = level
		}
	}
	if err := g.describeInputs(job, &hints.Inputs, ctx.Err); err != nil {
		return nil, err
	}
	return g.scheduler.Prepare(job, hints), nil
}

// think starts on what a round has asked for. The caller holds mu.
func (g *grid) think(effects core.Effects) {
	for _, id := range effects.Uninformed {
		job := g.core.Spec(id)
		g.ponder(func(ctx context.Context) func() {
			profile, err := g.profile(ctx, job)
			if err != nil && ctx.Err() == nil {
				g.log.Warn("a job goes on without its sizes", "job", id, "error", err)
			}
			if err != nil {
				return nil
			}
			return func() { g.core.Inform(id, profile) }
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
