package server

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/history"
	"sheaf/internal/refusal"
	"sheaf/internal/server/audit"
	"sheaf/internal/spec"
)

const (
	// DefaultKeep is how long a job is kept after it has ended.
	DefaultKeep = 30 * 24 * time.Hour
	// orphanLife is how long a blob that nothing names is kept, since what will name
	// it may be on its way.
	orphanLife = 7 * 24 * time.Hour

	// The first collection waits, to give a clock that is wrong at boot time to be set.
	firstCollection = 10 * time.Minute
	collectEvery    = time.Hour
)

func (c *call) forgetJob() error {
	id, _, err := c.job()
	if err != nil {
		return err
	}
	// The copies that lost its last races are gone within moments.
	for deadline := time.Now().Add(askTimeout); ; time.Sleep(watchPeek) {
		forgotten, freed, err := c.forget(c.ctx, []int64{id})
		if err != nil {
			return err
		}
		if len(forgotten) > 0 {
			return c.reply(client.Forgotten{Job: id, Freed: freed})
		}
		var needer int64
		if err := c.read(func() error { needer = c.core.Needer(id); return nil }); err == nil && needer != 0 {
			return refusal.New(client.CodeConflict, "job %d waits for job %d, and could still run or be retried: forget that one first", needer, id)
		}
		if job, err := c.status(id); err != nil || !job.State.Ended() || time.Now().After(deadline) {
			return refusal.New(client.CodeConflict, "job %d has tasks or copies that have not ended: cancel it first, or wait", id)
		}
	}
}

// forget removes those of the jobs that have ended, and what only they need.
func (g *grid) forget(ctx context.Context, ids []int64) (forgotten []int64, freed int64, err error) {
	g.collecting.Lock()
	defer g.collecting.Unlock()
	jobs := map[int64]*spec.Job{}
	err = g.do(func() error {
		for _, id := range ids {
			jobs[id] = g.core.Spec(id)
		}
		forgotten = g.core.Forget(ids)
		return nil
	})
	if err != nil || len(forgotten) == 0 {
		return nil, 0, err
	}
	// From here on, whatever fails or is cut short is done by a later collection.
	unused := g.contents.NewSet()
	for _, id := range forgotten {
		logs, err := g.history.Blobs(id, id)
		if err = errors.Join(err, unused.AddJob(jobs[id]), g.history.Forget(context.WithoutCancel(ctx), id)); err != nil {
			return forgotten, 0, err
		}
		unused.Add(logs...)
	}
	if freed, err = g.sweep(unused.Names()); err != nil {
		return forgotten, freed, err
	}
	return forgotten, freed, g.pruneSegments(true)
}

// sweep removes those of the candidates that nothing needs, and returns their size.
// The caller holds collecting.
func (g *grid) sweep(candidates []string) (freed int64, err error) {
	if len(candidates) == 0 {
		return 0, nil
	}
	var jobs []*spec.Job
	var names, bundled []string
	err = g.read(func() error {
		for view := range g.core.Jobs() {
			jobs = append(jobs, view.Spec)
		}
		names = slices.Concat(g.core.KeptBlobs(), g.ledger.Blobs(), []string{g.checkpoint})
		for _, segment := range g.segments {
			names = append(names, segment.Blob)
		}
		for _, page := range g.auditLog.Pages {
			names = append(names, page.Blob)
		}
		for _, own := range g.bundles {
			for _, b := range own {
				bundled = append(bundled, b.List)
			}
		}
		return nil
	})
	logs, logsErr := g.history.Blobs(0, math.MaxInt64)
	needed := g.contents.NewSet()
	for _, job := range jobs {
		err = errors.Join(err, needed.AddJob(job))
	}
	for _, list := range bundled {
		err = errors.Join(err, needed.AddInputs(list))
	}
	if err = errors.Join(err, logsErr); err != nil {
		return 0, err
	}
	needed.Add(slices.Concat(names, logs)...)
	g.contents.CloseLists() // or an open file would keep its space
	var removed []string
	for _, name := range candidates {
		if info, statErr := g.blobs.Stat(name); statErr == nil && !needed.Has(name) {
			freed, err = freed+info.Size(), errors.Join(err, g.blobs.Remove(name))
			removed = append(removed, name)
		}
	}
	return freed, errors.Join(err, g.release(removed))
}

// pruneSegments takes forgotten jobs' records, with their short logs, out of the
// segments and, if asked, the journal. The caller holds collecting.
func (g *grid) pruneSegments(journal bool) error {
	var stale []history.Segment
	gone := map[int64]bool{}
	err := g.read(func() error {
		for _, s := range g.segments {
			for _, job := range s.Jobs {
				gone[job] = g.core.Spec(job) == nil
			}
			if slices.ContainsFunc(s.Jobs, func(job int64) bool { return gone[job] }) {
				stale = append(stale, s)
			}
		}
		return nil
	})
	pruned := map[string][]history.Segment{}
	for _, s := range stale {
		if err == nil {
			pruned[s.Blob], err = history.Prune(g.blobs, s, func(job int64) bool { return gone[job] })
		}
	}
	if err != nil || len(stale) == 0 && !journal {
		return err
	}
	err = g.read(func() error {
		var segments []history.Segment
		for _, s := range g.segments {
			if rest, ok := pruned[s.Blob]; ok {
				segments = append(segments, rest...)
			} else {
				segments = append(segments, s)
			}
		}
		g.segments = segments
		err := g.writeCheckpoint(context.Background())
		g.broken = err != nil
		return err
	})
	for _, s := range stale {
		if err == nil {
			err = g.blobs.Remove(s.Blob)
		}
	}
	return err
}

// collectRegularly forgets old jobs until the grid stops.
func (g *grid) collectRegularly() {
	for wait := firstCollection; ; wait = collectEvery {
		select {
		case <-g.stopped:
			return
		case <-time.After(wait):
		}
		// A wall clock that has jumped ahead since the start ages nothing.
		now := time.Now()
		if steady := g.epoch.Round(0).Add(now.Sub(g.epoch)); steady.Before(now.Round(0)) {
			now = steady
		}
		err := errors.Join(g.expireAudit(now.Add(-audit.Keep)), g.collect(context.Background(), now.Add(-cmp.Or(g.rules.Load().setup.Keep, DefaultKeep)), now.Add(-orphanLife)))
		if err != nil && !errors.Is(err, errStopped) {
			g.log.Warn("collecting old jobs", "error", err)
		}
		if err := g.expireUsage(now.Add(-client.UsageRetention)); err != nil && !errors.Is(err, errStopped) {
			g.log.Warn("removing old usage", "error", err)
		}
	}
}

// collect forgets the jobs that ended before one time, and removes the blobs from
// before another that nothing needs.
func (g *grid) collect(ctx context.Context, ended, written time.Time) error {
	recorded, err := g.history.Jobs()
	if err != nil {
		return err
	}
	var old []int64
	err = g.read(func() error {
		for view := range g.core.Jobs() {
			if view.Status.Final() && view.Ended < ended.UnixMicro() {
				old = append(old, view.ID)
			}
		}
		recorded = slices.DeleteFunc(recorded, func(id int64) bool { return g.core.Spec(id) != nil })
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range recorded { // left by a crash, or brought back by a replay
		err = errors.Join(err, g.history.Forget(ctx, id))
	}
	forgotten, freed, forgetErr := g.forget(ctx, old)
	if len(forgotten) > 0 {
		g.log.Info("forgot old jobs", "count", len(forgotten), "bytes", freed)
	}
	g.collecting.Lock()
	defer g.collecting.Unlock()
	var orphans []string
	for name := range g.blobs.All() {
		if info, err := g.blobs.Stat(name); err == nil && info.ModTime().Before(written) {
			orphans = append(orphans, name)
		}
	}
	_, sweepErr := g.sweep(orphans)
	return errors.Join(err, forgetErr, sweepErr, g.pruneSegments(false))
}
