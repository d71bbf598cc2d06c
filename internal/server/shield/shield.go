// Package shield keeps a policy that panics from stopping a server. That is sound because a policy only
// proposes: to the core, one that panics has proposed nothing.
package shield

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"sheaf/policy"
)

// Fault is why a job cannot be placed.
type Fault struct {
	Job    int64
	Reason string
}

// Shield is safe for concurrent use.
type Shield struct {
	log *slog.Logger
	// A policy that panics once tends to do so whenever it is asked.
	warn rate.Sometimes

	mu     sync.Mutex
	faults []Fault
}

// New returns a shield that logs panics with their stacks.
func New(log *slog.Logger) *Shield {
	return &Shield{log: log, warn: rate.Sometimes{First: 10, Interval: time.Minute}}
}

// Take returns the faults since it was last called. A nil shield has none.
func (s *Shield) Take() (faults []Fault) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		faults, s.faults = s.faults, nil
	}
	return faults
}

// Wrap returns a policy that behaves as p does, until that panics. Its Order is left as it is: there is
// no job to blame for it, and the queue cannot be kept sorted by half an order.
func (s *Shield) Wrap(p policy.Policy) policy.Policy {
	g := guard{s, p.Name}
	if p.Trigger != nil {
		p.Trigger = trigger{g, p.Trigger}
	}
	if p.Ranking != nil {
		p.Ranking = ranking{g, p.Ranking}
	}
	if p.Replication != nil {
		p.Replication = replication{g, p.Replication}
	}
	if _, picks := p.Placement.(policy.Picker); picks {
		p.Placement = picker{placement{g, p.Placement}}
	} else if p.Placement != nil {
		p.Placement = placement{g, p.Placement}
	}
	if p.Planner != nil {
		p.Planner = wrapPlanner(g, p.Planner)
	}
	return p
}

// guard calls one policy.
type guard struct {
	shield *Shield
	name   string
}

// try returns what to tell users if the call panics, and otherwise nothing.
func (g guard) try(call func()) (trouble string) {
	defer func() {
		if cause := recover(); cause != nil {
			trouble = fmt.Sprintf("the policy %s panicked (%.200s)", g.name, fmt.Sprint(cause))
			g.shield.warn.Do(func() {
				g.shield.log.Error("a policy met a bug", "policy", g.name, "panic", cause, "stack", string(debug.Stack()))
			})
		}
	}()
	call()
	return ""
}

// choose is try for a call without which a job would wait for ever.
func (g guard) choose(r policy.Round, call func(policy.Round) []policy.Choice) (choices []policy.Choice) {
	if trouble := g.try(func() { choices = call(r) }); trouble != "" {
		g.shield.mu.Lock()
		defer g.shield.mu.Unlock()
		g.shield.faults = append(g.shield.faults, Fault{r.Job.ID, trouble})
	}
	return choices
}
