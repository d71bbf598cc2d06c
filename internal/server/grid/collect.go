package grid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"sheaf/internal/clientx"
	"sheaf/internal/history"
	"sheaf/internal/server/audit"
	"sheaf/internal/spec"
)

const (
	// DefaultKeep is how long a job is kept after it has ended.
	DefaultKeep = 30 * 24 * time.Hour
	// OrphanLife is how long a blob that nothing names is kept, since what will name
	// it may be on its way.
	OrphanLife = 7 * 24 * time.Hour

	// The first collection waits, to give a clock that is wrong at boot time to be set.
	firstCollection = 10 * time.Minute
	collectEvery    = time.Hour
)

// Forget removes those of the jobs that have ended, and what only they need.
func (g *Grid) Forget(ctx context.Context, ids []int64) (forgotten []int64, freed int64, err error) {
	g.Collecting.Lock()
	defer g.Collecting.Unlock()
	jobs := map[int64]*spec.Job{}
	err = g.Do(func() error {
		for _, id := range ids {
			jobs[id] = g.Core.Spec(id)
		}
		forgotten = g.Core.Forget(ids)
		for _, id := range forgotten {
			g.Pardon(id)
		}
		return nil
	})
	if err != nil || len(forgotten) == 0 {
		return nil, 0, err
	}
	// From here on, whatever fails or is cut short is done by a later collection.
	unused := g.Contents.NewSet()
	for _, id := range forgotten {
		logs, err := g.History.Blobs(id, id)
		if err = errors.Join(err, unused.AddJob(jobs[id]), g.History.Forget(context.WithoutCancel(ctx), id)); err != nil {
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
// The caller holds Collecting.
func (g *Grid) sweep(candidates []string) (freed int64, err error) {
	if len(candidates) == 0 {
		return 0, nil
	}
	jobs, bundled := map[int64]*spec.Job{}, map[string]string{}
	var names []string
	err = g.Read(func() error {
		for view := range g.Core.Jobs() {
			jobs[view.ID] = view.Spec
		}
		names = g.OwnBlobs()
		for user, own := range g.Bundles {
			for name, b := range own {
				bundled[b.List] = user + "'s bundle " + name
			}
		}
		return nil
	})
	logs, logsErr := g.History.Blobs(0, math.MaxInt64)
	needed := g.Contents.NewSet()
	for id, job := range jobs {
		if unread := needed.AddJob(job); unread != nil {
			err = errors.Join(err, fmt.Errorf("no space is freed until job %d is forgotten, since its files cannot be listed: %w", id, unread))
		}
	}
	for list, name := range bundled {
		if unread := needed.AddInputs(list); unread != nil {
			err = errors.Join(err, fmt.Errorf("no space is freed until %s is removed, since its files cannot be listed: %w", name, unread))
		}
	}
	if err = errors.Join(err, logsErr); err != nil {
		return 0, err
	}
	needed.Add(slices.Concat(names, logs)...)
	g.Contents.CloseLists() // or an open file would keep its space
	var removed []string
	for _, name := range candidates {
		if info, statErr := g.Blobs.Stat(name); statErr == nil && !needed.Has(name) {
			freed, err = freed+info.Size(), errors.Join(err, g.Blobs.Remove(name))
			removed = append(removed, name)
		}
	}
	if len(removed) > 0 {
		err = errors.Join(err, g.Do(func() error { g.Release(removed); return nil }))
	}
	return freed, err
}

// pruneSegments takes forgotten jobs' records, with their short logs, out of the
// segments and, if asked, the journal. The caller holds Collecting.
func (g *Grid) pruneSegments(journal bool) error {
	var stale []history.Segment
	gone := map[int64]bool{}
	err := g.Read(func() error {
		for _, s := range g.Segments {
			for _, job := range s.Jobs {
				gone[job] = g.Core.Spec(job) == nil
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
			pruned[s.Blob], err = history.Prune(g.Blobs, s, func(job int64) bool { return gone[job] })
		}
	}
	if err != nil || len(stale) == 0 && !journal {
		return err
	}
	err = g.rewrite(func() bool {
		var segments []history.Segment
		for _, s := range g.Segments {
			if rest, ok := pruned[s.Blob]; ok {
				segments = append(segments, rest...)
			} else {
				segments = append(segments, s)
			}
		}
		g.Segments = segments
		return true
	})
	for _, s := range stale {
		if err == nil {
			err = g.Blobs.Remove(s.Blob)
		}
	}
	return err
}

// collectRegularly forgets old jobs until the grid stops.
func (g *Grid) collectRegularly() {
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
		err := errors.Join(g.ExpireAudit(now.Add(-audit.Keep)), g.Collect(context.Background(), now.Add(-cmp.Or(g.Rules().Setup.Keep, DefaultKeep)), now.Add(-OrphanLife)))
		if err != nil && !errors.Is(err, ErrStopped) {
			g.Log.Warn("collecting old jobs", "error", err)
		}
		if err := g.ExpireUsage(now.Add(-clientx.UsageRetention)); err != nil && !errors.Is(err, ErrStopped) {
			g.Log.Warn("removing old usage", "error", err)
		}
	}
}

// Collect forgets the jobs that ended before one time, and removes the blobs from
// before another that nothing needs.
func (g *Grid) Collect(ctx context.Context, ended, written time.Time) error {
	recorded, err := g.History.Jobs()
	if err != nil {
		return err
	}
	var old []int64
	err = g.Read(func() error {
		for view := range g.Core.Jobs() {
			if view.Status.Final() && view.Ended < ended.UnixMicro() {
				old = append(old, view.ID)
			}
		}
		recorded = slices.DeleteFunc(recorded, func(id int64) bool { return g.Core.Spec(id) != nil })
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range recorded { // left by a crash, or brought back by a replay
		err = errors.Join(err, g.History.Forget(ctx, id))
	}
	forgotten, freed, forgetErr := g.Forget(ctx, old)
	if len(forgotten) > 0 {
		g.Log.Info("forgot old jobs", "count", len(forgotten), "bytes", freed)
	}
	g.Collecting.Lock()
	defer g.Collecting.Unlock()
	var orphans []string
	for name := range g.Blobs.All() {
		if info, err := g.Blobs.Stat(name); err == nil && info.ModTime().Before(written) {
			orphans = append(orphans, name)
		}
	}
	_, sweepErr := g.sweep(orphans)
	return errors.Join(err, forgetErr, sweepErr, g.pruneSegments(false))
}

// ExpireAudit drops the audit log's pages from before some time. Their blobs then go as orphans.
func (g *Grid) ExpireAudit(before time.Time) error {
	return g.rewrite(func() bool { return g.AuditLog.Expire(before) })
}

// ExpireUsage drops the usage from before some time. Its blobs go as orphans at the next
// collection, by when no query reads them.
func (g *Grid) ExpireUsage(before time.Time) error {
	return g.rewrite(func() bool { return g.Ledger.Expire(before) })
}

// FreeInputs removes a list of inputs and its files, unless something needs them, and returns the size of
// what has gone. The caller holds Collecting.
func (g *Grid) FreeInputs(list string) (freed int64, err error) {
	unused := g.Contents.NewSet()
	if err := unused.AddInputs(list); err != nil {
		return 0, err
	}
	return g.sweep(unused.Names())
}

// Freeze writes a checkpoint, and lists all the blobs of that moment. The caller has a hold on them.
func (g *Grid) Freeze() (checkpoint string, blobs []string, err error) {
	g.Collecting.RLock() // so that no removal is half done
	defer g.Collecting.RUnlock()
	err = g.Read(func() error {
		if err := g.WriteCheckpoint(g.Life); err != nil {
			g.broken = true
			return err
		}
		if checkpoint, blobs = g.LastCheckpoint(), slices.Collect(g.Blobs.All()); !slices.Contains(blobs, checkpoint) {
			return fmt.Errorf("the blobs cannot be listed: %w", fs.ErrNotExist)
		}
		for _, s := range g.Segments {
			if _, err := g.Blobs.Stat(s.Blob); err != nil { // a backup without it could not be restored
				return history.Unreadable(err)
			}
		}
		return nil
	})
	return checkpoint, blobs, err
}
