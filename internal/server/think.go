package server

import (
	"cmp"
	"context"
	"slices"

	"sheaf/internal/core"
	"sheaf/internal/server/build"
	"sheaf/internal/spec"
)

// This file does for the core what is too slow for a round.

// followDepth is how many jobs down a chain of single tasks' dependencies is followed, outside a submission.
const followDepth = 8

// profile works out an accepted job's hints, and ranks its tasks.
func (g *grid) profile(ctx context.Context, id int64, job *spec.Job) (*core.Profile, error) {
	hints, err := build.Hints(ctx, g.contents, job)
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
			err = cmp.Or(build.ReadSizes(ctx, g.contents, s, known[child]), g.followDependents(ctx, child, s, known[child], known, depth-1))
		}
		if err == nil {
			build.Follow(hints, job, known[child], s)
		}
	}
	return err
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
