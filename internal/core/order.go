package core

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"sheaf/policy"
)

// This file decides which job is served next. The queue is kept sorted by compare. That is the order of
// service, except under a [policy.Sharer], where it has each user's jobs together and users take turns.

// ratePerJob spaces a [policy.Rater]'s ratings, so that they take a few percent of the time at most.
const ratePerJob = 100 * time.Microsecond

// maxRated bounds the jobs that are rated again within a round.
const maxRated = 1024

func (c *Core) compare(a, b *job) int {
	switch {
	case c.sharer != nil && a.user != b.user:
		return cmp.Compare(a.user.name, b.user.name)
	case c.rater != nil && a.turn != b.turn: // as an unsigned number, the turn before 0 is the last of all
		return cmp.Compare(uint64(a.turn-1), uint64(b.turn-1))
	}
	return c.config.Order.Compare(a.view(), b.view())
}

// shared reports whether users take turns.
func (c *Core) shared() bool { return c.sharer != nil && len(c.active) > 1 }

// before reports whether one job would now be served before another.
func (c *Core) before(a, b *job) bool {
	if c.shared() && a.user != b.user {
		c.share()
		return byExcess(a.user, b.user) < 0
	}
	return c.compare(a, b) < 0
}

// jobsOf returns a user's part of the queue, under a sharer.
func (c *Core) jobsOf(u *user) []*job {
	return c.queue[sort.Search(len(c.queue), func(i int) bool { return c.queue[i].user.name >= u.name }):][:u.jobs]
}

// inOrder yields the unfinished jobs as they would now be served. Nothing may enter or leave the queue meanwhile.
func (c *Core) inOrder() iter.Seq[*job] {
	if !c.shared() {
		return slices.Values(c.queue)
	}
	return func(yield func(*job) bool) {
		c.share()
		for _, u := range slices.SortedFunc(slices.Values(c.active), byExcess) {
			for _, j := range c.jobsOf(u) {
				if !yield(j) {
					return
				}
			}
		}
	}
}

// serve gives the free slots to the jobs in their order.
func (c *Core) serve(high []*job) {
	c.clearReservations()
	if c.idle.None() {
		return
	}
	c.high = c.high[:0]
	for _, u := range c.active {
		u.high = nil
	}
	for _, j := range high {
		*c.highBeside(j) = append(*c.highBeside(j), j)
	}
	if c.serveReservers(); c.shared() {
		c.serveUsers()
	} else if c.rater != nil && len(c.active) > 1 {
		c.serveRated()
	} else {
		c.rate()
		c.serveAll(c.queue)
	}
}

// highBeside is the part of the high queue that may overtake a job. Where users compete, that is only its
// owner's, or anybody could jump the line.
func (c *Core) highBeside(j *job) *[]*job {
	if c.sharer != nil || c.rater != nil {
		return &j.user.high
	}
	return &c.high
}

// serveAll serves jobs, and within a priority first the high queue, until their owner's ration is used up.
// It returns those that may want more.
func (c *Core) serveAll(jobs []*job) []*job {
	arranger, _ := c.config.Order.(policy.Arranger)
	for ; len(jobs) > 0 && c.idle.Any() && !c.unfinished; jobs = jobs[1:] {
		u := jobs[0].user
		if arranger == nil && len(u.high)+len(c.high) == 0 && c.shutOut(jobs[0]) && !c.mayKeep(jobs[0].class) {
			continue
		}
		for high := c.highBeside(jobs[0]); len(*high) > 0 && (*high)[0].Spec.Priority >= jobs[0].Spec.Priority; *high = (*high)[1:] {
			if c.serveHigh((*high)[0]); u.sated() {
				return jobs
			}
		}
		if arranger != nil && jobs[0].turn == 0 {
			c.arrange(arranger, jobs)
		}
		j := jobs[0]
		if c.place(j); u.sated() {
			return jobs
		}
		if len(jobs) > 1 || c.shared() || c.rater != nil || j.Spec.Nodes > 0 {
			c.keepRoom(j)
		}
	}
	return nil
}

func (u *user) sated() bool { return u.ration > 0 && u.held >= u.ration }

// serveUsers gives a turn to the user who is furthest below their due, again and again.
func (c *Core) serveUsers() {
	c.sharedIn = 0
	c.share()
	line, shares := c.scratch.line[:0], 0.0
	for _, u := range c.active {
		if u.index >= 0 {
			line, u.rest, shares = append(line, u), nil, shares+u.rules.Shares
		}
	}
	c.scratch.line = line
	if c.freeCPUs > 1 {
		slices.SortFunc(line, byExcess)
		c.serveWide(line)
	}
	for slices.SortFunc(line, byExcess); len(line) > 0 && c.idle.Any() && !c.unfinished; {
		u := line[0]
		if u.rest == nil {
			u.rest = c.jobsOf(u)
		}
		if line = line[1:]; len(line) > 0 {
			u.ration = u.held + c.turnLength(u, line[0], shares)
		}
		if u.rest, u.ration = c.serveAll(u.rest), 0; u.rest != nil {
			i, _ := slices.BinarySearchFunc(line, u, byExcess)
			line = slices.Insert(line, i, u)
		}
	}
}

// serveWide starts one wide task for each user whose turn will come in this round anyway. By then narrow
// tasks would have broken up the room, which would stand idle until they had ended.
func (c *Core) serveWide(line []*user) {
	free, shares, excess := float64(c.freeCPUs), 0.0, 0.0
	for _, u := range line {
		if u.excess()*shares-excess >= free { // the CPUs that bring those before level with u
			return
		}
		jobs := c.jobsOf(u)
		i := slices.IndexFunc(jobs, (*job).waits)
		if i < 0 {
			continue
		}
		shares, excess = shares+u.rules.Shares, excess+u.excess()*u.rules.Shares
		j, held := jobs[i], u.held
		if j.Spec.CPUs() > 1 && len(u.high) == 0 {
			j.quota = len(j.live) + 1
			c.place(j)
			j.quota, free = 0, free-float64(u.held-held)
		}
		if u.held == held && (j.Spec.CPUs() > 1 || j.class.counted) { // it may have to keep room from the rest
			return
		}
	}
}

// serveRated gives out the free slots in portions, and has the jobs rated again after each. Otherwise
// the first would take them all, however little it was ahead.
func (c *Core) serveRated() {
	for rated := len(c.queue); ; rated += len(c.queue) {
		c.rate()
		for i := 0; i < len(c.active) && rated < maxRated; i++ {
			c.active[i].ration = c.active[i].held + max(c.freeCPUs/len(c.active)/2, 1)
		}
		rest := c.serveAll(c.queue)
		for _, u := range c.active {
			u.ration = 0
		}
		if rest == nil || c.idle.None() || c.unfinished {
			return
		}
		c.rateAt = 0
	}
}

// turnLength is the CPUs that take a user past the next. It is more while there is room for everybody,
// which saves turns.
func (c *Core) turnLength(u, next *user, shares float64) int {
	cpus := (next.excess() - u.excess()) * u.rules.Shares
	if i := slices.IndexFunc(u.rest, (*job).waits); i >= 0 && u.rest[i].readySoon() > 1 && u.rest[i].class.fullIn != c.round {
		cpus = max(cpus, c.roomShare(u.rest[i].class)*float64(c.freeCPUs)*u.rules.Shares/shares/2)
	}
	return int(math.Floor(min(cpus, float64(c.cpus)))) + 1
}

// roomShare is the part of the free CPUs that a class could use, when it was first asked in this round.
func (c *Core) roomShare(k *class) float64 {
	if k.countedIn != c.round {
		room, needs := 0, k.spec.Run.Needs
		for i := range c.idle.EachSet() {
			if w := c.workers[i]; k.score(w) != unfit {
				room += min(w.free.Holds(needs), c.countedOn(k, w))
			}
		}
		k.roomShare, k.countedIn = float64(min(room, c.countedAcross(k))*needs.CPUs)/float64(max(c.freeCPUs, 1)), c.round
	}
	return k.roomShare
}

// rate puts the queue in the order of a rater.
func (c *Core) rate() {
	if c.rater == nil || len(c.queue) < 2 || c.now.Mono < c.rateAt {
		return
	}
	c.rateAt, c.draws = c.now.Mono+time.Duration(len(c.queue)-2)*ratePerJob, c.draws+1
	jobs := slices.Clone(c.queue)
	contest, room := policy.Contest{CPUs: c.contested(), Draw: c.config.Seed<<32 + c.draws}, map[*class]bool{}
	for i, u := range c.active {
		u.index, contest.Users = i, append(contest.Users, c.viewUser(u))
	}
	for _, j := range jobs {
		wide := j.waits() && j.Spec.CPUs() > 1
		if _, known := room[j.class]; wide && !known {
			room[j.class] = j.Spec.CPUs() <= c.freeCPUs && c.hasRoom(j)
		}
		contest.Jobs = append(contest.Jobs, policy.Contender{
			Job: j.view(), UserIndex: j.user.index, Width: j.Spec.CPUs(), Waits: j.waits(), Fits: wide && room[j.class],
			Running: j.running, Used: float64(j.finished*j.Spec.CPUs()) * j.Mean.Seconds(),
			Age: time.Duration(c.now.Wall-j.Submitted) * time.Microsecond, Left: time.Duration(j.Spec.Deadline-c.now.Wall) * time.Microsecond,
		})
	}
	places := make([]int, len(jobs))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return c.rater.Compare(contest.Jobs[a].Job, contest.Jobs[b].Job) })
	views := slices.Clone(contest.Jobs)
	for i, place := range places {
		contest.Jobs[i], c.queue[i] = views[place], jobs[place]
	}
	ratings := append(c.rater.Rate(contest), make([]float64, len(jobs))...)
	for i, j := range c.queue {
		j.rating = ratings[i]
	}
	slices.SortStableFunc(c.queue, func(a, b *job) int { return cmp.Compare(b.rating, a.rating) })
	for i, j := range c.queue {
		j.turn = int64(i + 1)
	}
}

// arrange forms a round of the first jobs that have no turn, now that they are next.
func (c *Core) arrange(arranger policy.Arranger, jobs []*job) {
	var views []policy.Job
	for _, j := range jobs {
		if j.Spec.Priority != jobs[0].Spec.Priority || j.turn != 0 {
			break
		}
		views = append(views, j.view())
	}
	jobs = jobs[:len(views)]
	arranger.Arrange(views)
	for _, view := range views {
		if j := c.job(view.ID); j != nil && j.class != nil && j.turn == 0 && j.Spec.Priority == jobs[0].Spec.Priority {
			c.lastTurn++
			j.turn = c.lastTurn
		}
	}
	slices.SortFunc(jobs, c.compare)
}
