package grid

import (
	"context"
	"errors"
	"slices"
	"time"

	"sheaf/internal/core"
)

const (
	// maxRound is how many events share one write to the journal. More would save next to nothing, and
	// a report may bring hundreds of results, which all take memory until the round is over.
	maxRound = 1024
	// tick is how often the grid indexes new history, and shows itself that it is
	// not frozen. It has no part in scheduling, which follows events.
	tick = 250 * time.Millisecond
	// stall is a gap between rounds that shows that the server itself was frozen.
	stall = 2 * time.Second
)

// Run runs rounds until ctx ends or the store fails.
func (g *Grid) Run(ctx context.Context) error {
	defer g.stop()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	wake := time.NewTimer(0)
	defer wake.Stop()
	var events []event
	for {
		events = events[:0]
		select {
		case <-ctx.Done():
			return nil
		case e := <-g.inbox:
			events = append(events, e)
		case <-wake.C:
		case <-ticker.C:
			if err := g.History.Flush(); err != nil {
				return err
			}
		}
		for range len(g.inbox) {
			events = append(events, <-g.inbox)
		}
		if err := g.round(events); err != nil {
			return err
		}
		clear(events)
		wake.Reset(min(g.deadline-g.Now().Mono, time.Hour))
	}
}

func (g *Grid) round(events []event) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.broken {
		return errors.New("a checkpoint could not be written")
	}
	defer g.Meters.Round(time.Now())
	now := g.Now()
	g.Core.SetTime(now)
	g.Core.SetLag(g.Bus.Lag())
	if now.Mono-g.lastRound > stall {
		g.Core.RenewLeases()
	}
	g.lastRound = now.Mono
	g.holdFaulty()
	for i := range events {
		events[i].err = events[i].apply()
	}
	effects := g.Core.Flush()
	g.deadline = g.Core.Deadline()
	g.noteFaults()
	ctx := context.Background() // a round that has begun is finished
	if took, err := g.Commit(ctx, effects); err != nil {
		g.broken = true
		return err
	} else if took > 0 {
		g.Meters.Written(took, effects.Records)
	}
	for _, o := range effects.Orders {
		if err := g.send(o); err != nil {
			g.broken = true
			return err
		}
	}
	for _, e := range events {
		if e.done != nil {
			e.done <- e.err
		}
	}
	g.announce(effects)
	g.think(effects)
	if len(effects.Garbage) > 0 && g.Blobs.Held() {
		garbage := slices.Clone(effects.Garbage)
		g.thinkers.Go(func() { g.discard(garbage) })
	} else {
		g.discard(effects.Garbage)
	}
	return g.Compact(ctx)
}

func (g *Grid) discard(blobs []string) {
	for _, name := range blobs {
		_ = g.Blobs.Remove(name) // or else it goes as an orphan
	}
}

func (g *Grid) announce(effects core.Effects) {
	for _, id := range effects.Jobs {
		if changed, ok := g.watchers[id]; ok {
			close(changed)
			delete(g.watchers, id)
		}
	}
	for _, fact := range effects.Facts {
		switch {
		case fact.Connected != nil:
			g.Log.Info("worker connected", "name", fact.Connected.Worker, "slots", fact.Connected.Machine.Capacity.CPUs)
		case fact.Disconnected != nil:
			g.Log.Info("worker gone", "name", fact.Disconnected.Worker)
		case fact.Restricted != nil:
			r := fact.Restricted
			g.Log.Info("worker's standing changed", "name", r.Worker, "drained", r.Restriction.Drain != 0, "quarantined", r.Restriction.Quarantine > 0)
		}
	}
}
