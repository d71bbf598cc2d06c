package server

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
)

// This file remembers how busy the grid has been. It is in memory only.

const (
	sampleEvery     = time.Second
	maxActivity     = 24 * time.Hour
	defaultActivity = 10 * time.Minute
	maxPoints       = 240
)

// Each tier keeps one in so many samples, for so many of them.
var tiers = [...]struct{ every, reach int64 }{{1, 1200}, {5, 2 * 3600}, {60, 25 * 3600}}

// mark has the sums of all samples up to its own, so that any two give the means between them.
type mark struct {
	at                            time.Time
	samples                       int64
	slots, used, waiting, success int64
}

// activity is safe for concurrent use.
type activity struct {
	mu    sync.Mutex
	marks [len(tiers)][]mark
}

func (g *grid) currentLoad() (load core.Load, err error) {
	err = g.read(func() error { load = g.core.Load(); return nil })
	return load, err
}

// sampleActivity runs until the grid closes.
func (g *grid) sampleActivity() {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		if load, err := g.currentLoad(); err == nil {
			g.activity.add(time.Now(), load)
		}
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
		}
	}
}

func (a *activity) add(at time.Time, load core.Load) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := mark{at: at, success: load.Successes}
	if finest := a.marks[0]; len(finest) > 0 {
		m = finest[len(finest)-1].plus(at, load)
	}
	for i, tier := range tiers {
		if m.samples%tier.every == 0 {
			a.marks[i] = append(a.marks[i], m)
			a.marks[i] = a.marks[i][max(len(a.marks[i])-int(tier.reach/tier.every)-1, 0):]
		}
	}
}

func (m mark) plus(at time.Time, load core.Load) mark {
	return mark{at, m.samples + 1, m.slots + int64(load.Slots), m.used + int64(load.Used), m.waiting + load.Waiting, load.Successes}
}

func (m mark) since(earlier mark) client.ActivityPoint {
	mean := func(sum int64, over float64) float64 { return math.Round(float64(sum)/over*1000) / 1000 }
	n := float64(m.samples - earlier.samples)
	return client.ActivityPoint{
		At: m.at.UTC().Truncate(time.Millisecond), Slots: mean(m.slots-earlier.slots, n), SlotsUsed: mean(m.used-earlier.used, n),
		Waiting:  mean(m.waiting-earlier.waiting, n),
		Finished: mean(m.success-earlier.success, max(m.at.Sub(earlier.at), sampleEvery).Seconds()),
	}
}

// last gives whole steps, which keep their bounds from one call to the next, and then the present load.
func (a *activity) last(span time.Duration, now time.Time, load core.Load) client.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	samples := int64(span / sampleEvery)
	tier := slices.IndexFunc(tiers[:], func(t struct{ every, reach int64 }) bool { return t.reach >= samples })
	every := tiers[tier].every
	step := (samples + maxPoints*every - 1) / (maxPoints * every) * every
	answer := client.Activity{Step: seconds(time.Duration(step) * sampleEvery)}
	var before *mark
	for i := range a.marks[tier] {
		if m := &a.marks[tier][i]; m.samples%step == 0 {
			if before != nil && now.Sub(m.at) < span {
				answer.Points = append(answer.Points, m.since(*before))
			}
			before = m
		}
	}
	// The present rate is that of the last second or two, since the newest sample may be only a moment old.
	base := mark{at: now, success: load.Successes}
	if finest := a.marks[0]; len(finest) > 0 {
		earlier := finest[max(len(finest)-2, 0)]
		base.at, base.success = earlier.at, earlier.success
	}
	answer.Points = append(answer.Points[max(len(answer.Points)-(maxPoints-1), 0):], base.plus(now, load).since(base))
	return answer
}

func (c *call) showActivity() error {
	last, err := c.between("last", int64(defaultActivity.Seconds()), 1, int64(maxActivity.Seconds()))
	load, loadErr := c.currentLoad()
	if err = cmp.Or(err, loadErr); err != nil {
		return err
	}
	return c.reply(c.activity.last(time.Duration(last)*time.Second, time.Now(), load))
}
