// Package sim is the core's second shell: it runs the real scheduler against simulated
// machines, in simulated time.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"sheaf/internal/config"
	"sheaf/internal/core"
	"sheaf/internal/lab/model"
	"sheaf/internal/tuning"
	"sheaf/policy"
)

// horizon is where simulated time ends: about 95 years.
const horizon = 3e9

// Check refuses options that name no policy, order or kind of replication.
func (o Options) Check() error {
	_, err := o.configure()
	return err
}

func (o Options) configure() (core.Config, error) {
	if o.Replicate != "" && o.Replicate != "auto" && o.Replicate != "on" && o.Replicate != "off" {
		return core.Config{}, fmt.Errorf("replicate is %q, and must be auto, on or off", o.Replicate)
	}
	policies := o.Policies
	if policies == nil {
		policies = policy.Builtin()
	}
	config, err := core.Configure(policies, o.Policy, o.Order)
	config.Layout, config.NoForecast, config.Seed = cmp.Or(o.Layout, config.Layout), o.NoForecast, o.Seed
	return config, err
}

// Under returns the options with a server's configuration. Its order gives way to the options' own,
// and to a policy that only a whole grid can have.
func (o Options) Under(c *config.Config) Options {
	o.Policies, o.Layout = c.Policies, c.Layout
	if !slices.ContainsFunc(c.Policies, func(p policy.Policy) bool { return p.Name == o.Policy && p.GridOnly }) {
		// A job's policy never sets a grid's order.
		o.Order = cmp.Or(o.Order, c.Order, policy.DefaultOrder)
	}
	return o
}

// Random says whether Seed matters.
func (o Options) Random() bool {
	config, _ := o.configure()
	_, lottery := config.Order.(tuning.Lottery)
	return lottery
}

// OnlyOrder reports whether a policy is a job order and nothing else.
func OnlyOrder(p *policy.Policy) bool {
	return p.Order != nil && p.Placement == nil && p.Planner == nil && p.Trigger == nil
}

// run is one simulation. Its clock counts from the world's start.
type run struct {
	world  *model.World
	config core.Config
	core   *core.Core
	policy string
	copies bool
	// logged says that the users of a log count.
	logged bool

	now    time.Duration
	events agenda
	// due is when the core next runs a round. Dirty says that it has been told something since its last.
	due   time.Duration
	dirty bool

	machines []*machine
	named    map[string]*machine
	reporter *machine // the last to report, which most orders are for
	jobs     []*job   // those submitted, by id less 1
	meter    meter

	network network
	// mesh is the network, unless that is a pipe.
	mesh      *mesh
	catalogue catalogue
	// grantsDue is when the core may next have grants to give between its rounds.
	grantsDue time.Duration

	// left counts the tasks that have yet to end, and fruitless the events since spell,
	// when there was last any progress.
	left, fruitless int
	spell           time.Duration
	// undone counts the attempts that have both started and been killed at this moment.
	undone int
}

// Run simulates a world until every task has ended. The same world and options always give
// the same result. Any error but the context's is the fault of the world or the options.
func Run(ctx context.Context, world *model.World, o Options) (*Result, error) {
	r, err := simulate(ctx, world, o)
	if err != nil {
		return nil, err
	}
	return r.meter.result(), nil
}

func simulate(ctx context.Context, world *model.World, o Options) (*run, error) {
	config, err := o.configure()
	if err != nil {
		return nil, err
	}
	// Without a round trip to save, tasks are sent ahead only for the sake of their inputs.
	config.NoLeases, config.NoPrefetch = true, world.Interval > 0 || world.Latency == 0 && !slices.ContainsFunc(world.Jobs, fetchesAhead)
	r := &run{world: world, config: config, policy: cmp.Or(o.Policy, policy.Default), named: map[string]*machine{}, due: never, grantsDue: never}
	own, _ := config.Policy(r.policy)
	r.copies = o.Replicate == "on" || o.Replicate != "off" && own.Replication != nil
	r.logged = o.Order != "" || o.Layout != nil || OnlyOrder(own)
	if err := r.checkFit(); err != nil {
		return nil, err
	}
	r.connect()
	r.meter.begin(r, o.Trace)
	machines, err := r.recall()
	for i := 0; i < len(machines) && err == nil; i++ {
		r.addMachine(&machines[i])
	}
	if err == nil { // so that there is a forecast before there is work
		err = r.round(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.at(world.Jobs[0].At, r.submitNext)
	return r, r.loop(ctx)
}

// loop lets everything happen that is due at a moment, and then gives the core a round.
func (r *run) loop(ctx context.Context) error {
	for turn := 0; r.left > 0; turn++ {
		if turn%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		next := min(r.events.next(), r.due, r.grantsDue)
		if r.mesh != nil && next > r.now {
			next = min(next, r.mesh.next())
		}
		if next == never || r.hopeless() {
			return r.stuck(next != never)
		}
		if next > r.now {
			r.undone = 0
		}
		r.meter.advance(next)
		r.now = next
		r.core.SetTime(core.Time{Mono: r.now, Wall: wall(r.world.Start) + r.now.Microseconds()})
		if r.mesh != nil {
			r.mesh.deliver()
		}
		for r.events.next() == r.now {
			r.events.pop()()
			r.fruitless++
		}
		if r.dirty {
			r.due = min(r.due, r.tick(r.now))
		}
		if r.due == r.now {
			if err := r.round(ctx); err != nil {
				return err
			}
		}
		if r.mesh != nil && r.world.Interval > 0 {
			r.grantsDue = r.core.Grant(r.sendGrant)
		}
	}
	return r.meter.err
}

// tick is the first moment from a time on at which the scheduler runs.
func (r *run) tick(t time.Duration) time.Duration {
	if every := span(r.world.Interval); every > 0 && t < never-every {
		return (t + every - 1) / every * every
	}
	return t
}

func (r *run) round(ctx context.Context) error {
	effects := r.core.Flush()
	r.dirty, r.due = false, r.tick(max(r.core.Deadline(), r.now))
	r.fruitless += roundCost
	for _, fact := range effects.Facts {
		if f := fact.Assigned; f != nil && f.Copy {
			r.jobs[f.Job-1].noteCopy(int(f.Task))
		}
	}
	for _, o := range effects.Orders {
		if r.reporter == nil || r.reporter.Name != o.Worker {
			r.reporter = r.named[o.Worker]
		}
		r.reporter.send(o.Orders)
	}
	r.meter.sample()
	r.meter.predict()
	// Searches take no simulated time: their budget is small beside a plan that is worth one.
	for _, q := range effects.Questions {
		for more := true; more; {
			more = q.Advance() && ctx.Err() == nil
		}
		r.core.Advise(q)
		r.dirty = true
	}
	if r.dirty {
		r.due = r.now
	}
	return cmp.Or(ctx.Err(), r.checkCircles())
}

const never time.Duration = math.MaxInt64

// span converts seconds. What lies past the horizon never comes.
func span(seconds float64) time.Duration {
	if !(seconds < horizon) {
		return never
	}
	return time.Duration(math.Round(max(seconds, 0) * float64(time.Second)))
}

// at has something happen so many seconds from the start, or now if that is past.
func (r *run) at(seconds float64, do func()) { r.events.push(max(span(seconds), r.now), do) }

// after has something happen so many seconds from now.
func (r *run) after(seconds float64, do func()) {
	if d := span(seconds); d < span(horizon-1)-r.now {
		r.events.push(r.now+d, do)
	}
}
