// Package activity remembers how busy a grid has been. It is in memory only.
package activity

import (
	"math"
	"slices"
	"sync"
	"time"

	"sheaf/internal/clientx"
	"sheaf/internal/core"
	"sheaf/internal/server/present"
)

const (
	// SampleEvery is how often a log is to be given the load.
	SampleEvery = time.Second
	// Reach is how far back it can be asked.
	Reach     = 24 * time.Hour
	maxPoints = 240
)

// Each tier keeps one in so many samples, for so many of them.
var tiers = [...]struct{ every, reach int64 }{{1, 1200}, {5, 2 * 3600}, {60, 25 * 3600}}

// mark has the sums of all samples up to its own, so that any two give the means between them.
type mark struct {
	at                            time.Time
	samples                       int64
	slots, used, waiting, success int64
}

// Log is ready for use when zero, and safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	marks [len(tiers)][]mark
}

// Add takes a sample.
func (a *Log) Add(at time.Time, load core.Load) {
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

func (m mark) since(earlier mark) clientx.ActivityPoint {
	mean := func(sum int64, over float64) float64 { return math.Round(float64(sum)/over*1000) / 1000 }
	n := float64(m.samples - earlier.samples)
	return clientx.ActivityPoint{
		At: m.at.UTC().Truncate(time.Millisecond), Slots: mean(m.slots-earlier.slots, n), SlotsUsed: mean(m.used-earlier.used, n),
		Waiting:  mean(m.waiting-earlier.waiting, n),
		Finished: mean(m.success-earlier.success, max(m.at.Sub(earlier.at), SampleEvery).Seconds()),
	}
}

// Last gives whole steps, which keep their bounds from one call to the next, and then the present load.
func (a *Log) Last(span time.Duration, now time.Time, load core.Load) clientx.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	samples := int64(span / SampleEvery)
	tier := slices.IndexFunc(tiers[:], func(t struct{ every, reach int64 }) bool { return t.reach >= samples })
	every := tiers[tier].every
	step := (samples + maxPoints*every - 1) / (maxPoints * every) * every
	answer := clientx.Activity{Step: present.Seconds(time.Duration(step) * SampleEvery)}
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
