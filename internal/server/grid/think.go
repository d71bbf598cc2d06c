package grid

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

// Profile works out an accepted job's hints, and ranks its tasks.
func (g *Grid) Profile(ctx context.Context, id int64, job *spec.Job) (*core.Profile, error) {
	hints, err := build.Hints(ctx, g.Contents, job)
	if err == nil {
		err = g.followDependents(ctx, id, job, &hints, map[int64]*core.Hints{}, followDepth)
	}
	if err != nil {
		return nil, err
	}
	return g.Rules().Prepare(job, hints), nil
}

func (g *Grid) followDependents(ctx context.Context, id int64, job *spec.Job, hints *core.Hints, known map[int64]*core.Hints, depth int) error {
	children := map[int64]*spec.Job{}
	err := g.Read(func() error {
		for _, child := range g.Core.Dependents(id) {
			if s := g.Core.Spec(child); depth > 0 && slices.ContainsFunc(s.After, func(d spec.Dependency) bool { return d.Job == id && d.For == spec.ForEach }) {
				children[child] = s
			}
		}
		return nil
	})
	for child, s := range children {
		if known[child] == nil && err == nil {
			known[child] = &core.Hints{}
			err = cmp.Or(build.ReadSizes(ctx, g.Contents, s, known[child]), g.followDependents(ctx, child, s, known[child], known, depth-1))
		}
		if err == nil {
			build.Follow(hints, job, known[child], s)
		}
	}
	return err
}

// think starts on what a round has asked for. The caller holds the lock.
func (g *Grid) think(effects core.Effects) {
	for _, id := range effects.Uninformed {
		job := g.Core.Spec(id)
		g.ponder(func(ctx context.Context) func() {
			profile, err := g.Profile(ctx, id, job)
			if err != nil && ctx.Err() == nil {
				g.Log.Warn("a job goes on without its sizes", "job", id, "error", err)
			}
			if err != nil {
				return nil
			}
			return func() {
				if now := g.Core.Spec(id); now != nil && now.Run.Upstream == job.Run.Upstream { // or else it has a newer one
					g.Core.Inform(id, profile)
				}
			}
		})
	}
	for _, id := range effects.Unsupplied {
		job := g.Core.Spec(id)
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
			return func() { g.Core.Advise(question) }
		})
	}
}

// ponder runs a thought, one at a time so that they take one core at most, and then applies its
// conclusion, if it has one, in a round.
func (g *Grid) ponder(thought func(context.Context) func()) {
	g.thinkers.Go(func() {
		g.thinking.Lock()
		conclude := thought(g.Life)
		if g.thinking.Unlock(); conclude == nil {
			return
		}
		select {
		case g.inbox <- event{apply: func() error { conclude(); return nil }}:
		case <-g.Life.Done():
		}
	})
}
