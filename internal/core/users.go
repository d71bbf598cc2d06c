package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sheaf/internal/layout"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// This file keeps count of what each user holds, and has used.

// saveUseEvery is how much of the users' past use a crash may lose.
const saveUseEvery = time.Minute

// UserState is the durable state of a user.
type UserState struct {
	Name string `cbor:"1,keyasint"`
	// Used is CPU-seconds, decayed, as of At.
	Used float64 `cbor:"2,keyasint,omitempty"`
	At   int64   `cbor:"3,keyasint,omitempty"`
}

type user struct {
	saved UserState
	name  string
	rules layout.User
	// used is saved.Used, brought up to the time at.
	used float64
	at   int64
	// held counts the CPUs of the user's running attempts, and assigned those of all.
	held, assigned int
	leaving        int            // of held, those of attempts that are being killed
	lastHeld       int64          // when held last changed
	jobs           int            // in the queue
	served         wire.AttemptID // the last that they were given
	// last is the last of their tasks to have ended, which it did at lastAt.
	last   policy.Stint
	lastAt time.Duration
	// due is the CPUs that a [policy.Sharer] gives the user. While others wait, ration bounds held.
	due    float64
	ration int
	// rest has the jobs that this pass has yet to serve, and high those in the high queue.
	rest, high []*job
	index      int // among those that an order was last shown, or -1
}

func (c *Core) userNamed(name string) *user {
	i, found := slices.BinarySearchFunc(c.users, name, byName)
	if !found {
		c.users = slices.Insert(c.users, i, &user{name: name, saved: UserState{Name: name}, rules: c.config.Layout.User(name)})
	}
	return c.users[i]
}

func byName(u *user, name string) int { return cmp.Compare(u.name, name) }

// enlist counts a job that enters the queue, or with -1 one that leaves it.
func (c *Core) enlist(j *job, change int) {
	u := j.user
	i, listed := slices.BinarySearchFunc(c.active, u.name, byName)
	if u.jobs += change; u.jobs == 0 {
		c.active = slices.Delete(c.active, i, i+1)
	} else if !listed {
		c.active = slices.Insert(c.active, i, u)
	}
	c.sharedIn = 0
}

// accrue brings a user's past use up to now. It goes by the wall clock, so that it outlives a restart.
func (c *Core) accrue(u *user) {
	if c.now.Wall == u.at || c.now.Wall == 0 { // as in a replay
		return
	}
	if u.at > 0 && u.at < c.now.Wall {
		life := cmp.Or(c.config.Layout.HalfLife, layout.DefaultHalfLife).Seconds() / math.Ln2
		u.used += (u.used - float64(u.held)*life) * math.Expm1(-float64(c.now.Wall-u.at)/1e6/life)
	}
	u.at = c.now.Wall
}

// saveUse adds the users' past use to a round that writes to the journal anyway.
func (c *Core) saveUse() {
	if len(c.effects.Facts) == 0 || c.now.Mono < c.useSavedAt+saveUseEvery {
		return
	}
	c.useSavedAt = c.now.Mono
	var changed []UserState
	for _, u := range c.users {
		if u.held > 0 || u.lastHeld > u.saved.At {
			c.accrue(u)
			changed = append(changed, UserState{u.name, u.used, u.at})
		}
	}
	if changed != nil {
		c.emit(Fact{Used: changed})
	}
}

func (c *Core) applyUsed(users []UserState) {
	for _, state := range users {
		u := c.userNamed(state.Name)
		u.saved, u.used, u.at = state, state.Used, state.At
	}
}

func (c *Core) viewUser(u *user) policy.User {
	c.accrue(u)
	u.last.Ago = c.now.Mono - u.lastAt
	return policy.User{Name: u.name, Shares: u.rules.Shares, Priority: u.rules.Priority, Held: u.held - u.leaving, Used: u.used, Last: u.last}
}

// contested counts the CPUs that there are to divide. Those that no waiting task can use are not among them.
func (c *Core) contested() int { return max(c.cpus-c.unusedCPUs, 0) }

// share works out what each user is due in this round. One whose work is all held or blocked has no part.
func (c *Core) share() {
	if c.sharedIn == c.round {
		return
	}
	views := c.scratch.users[:0]
	for _, u := range c.active {
		if u.index, u.due = -1, 0; u.held > 0 || slices.ContainsFunc(c.jobsOf(u), (*job).waits) {
			u.index, views = len(views), append(views, c.viewUser(u))
		}
	}
	c.scratch.users, c.sharedIn = views, c.round
	due := c.sharer.Share(views, c.contested())
	for _, u := range c.active {
		if u.index >= 0 && u.index < len(due) && !math.IsNaN(due[u.index]) {
			u.due = due[u.index]
		}
	}
}

// excess is how far a user is above their due, for each of their shares. The least is served first.
func (u *user) excess() float64 { return (float64(u.held-u.leaving) - u.due) / u.rules.Shares }

func byExcess(a, b *user) int {
	return cmp.Or(cmp.Compare(a.excess(), b.excess()), cmp.Compare(a.served, b.served), cmp.Compare(a.name, b.name))
}
