package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/internal/layout"
	"sheaf/internal/match"
	"sheaf/internal/spec"
)

// class is what jobs with the same demands on a worker have in common. When one
// of them finds no room in a round, the rest are passed over.
type class struct {
	key     string
	members int
	spec    *spec.Job
	shared  []string
	require []match.Condition
	prefer  []match.Condition
	// broken is set if a stored condition no longer compiles, or the layout no longer admits its jobs.
	broken error
	core   *Core
	// user is that of its first job, and of all if they count against a limit.
	user   *user
	queues []*layout.Queue
	// tiered is set if workers that fit may differ in score, and counted if anything that is booked bears on it.
	tiered, counted bool
	limited         bool // its jobs have time limits

	*kind
	fullIn uint64 // the last round in which no worker had room
	// gapsIn is the last round in which all the room that it had was reserved.
	gapsIn uint64
	// spare lists the workers that could take a copy, as of the round spareIn.
	spare   []*worker
	spareIn uint64
	// clearedIn is the last round in which no copy was left to give way to it.
	clearedIn uint64
	// reservedIn is the last round in which no worker was left for it to reserve.
	reservedIn uint64
	// In these rounds one of its jobs has earmarked, been offered the busy workers, and had counted things freed.
	earmarkedIn, passedIn, freedIn uint64
	// roomShare is as of the round countedIn, and shortlist as of listedIn.
	roomShare           float64
	shortlist           []*worker
	countedIn, listedIn uint64
}

// kind is what classes have in common that differ only in whose limits they count against.
type kind struct {
	name    string
	classes int
	fits    []fit // by worker index
	// ranked has the idle workers by falling score, as of the round rankedIn.
	ranked   []*worker
	rankedIn uint64
}

// fit remembers how well a worker suits a class, until the worker's stamp rises.
type fit struct {
	stamp uint64
	score int
}

// unfit is the score of a worker that cannot run a class's tasks. Any other score is higher for
// more preferences met, then for a higher priority of its groups, then for a lower sequence number.
const unfit = -1

func (c *Core) joinClass(j *job) {
	s := j.Spec
	key := fmt.Sprintf("%v %v %v %v %q %q %q %q %q", s.Run.Needs, s.HasInputs(), s.Run.Bulk, s.LeastOwn, s.Require, s.Prefer, s.Run.Dir, s.Host, j.Shared)
	queues, closed := c.config.Layout.Open(s)
	capped := slices.ContainsFunc(queues, func(q *layout.Queue) bool { return q.MaxCPUs+q.MaxCPUsPerUser > 0 }) || j.user.rules.MaxCPUs > 0
	key += fmt.Sprint(s.Run.TimeLimit > 0, s.Nodes, s.GPUShare, s.Resources, closed, s.Owner == spec.GridOwner)
	for _, q := range queues {
		key += " " + q.Name
	}
	if j.user.rules.Groups != nil {
		key += fmt.Sprint(j.user.rules.Groups)
	}
	name := key
	if capped {
		key += " of " + s.Owner
	}
	k := c.classes[key]
	if k == nil {
		if c.kinds[name] == nil {
			c.kinds[name] = &kind{name: name}
		}
		c.kinds[name].classes++
		k = &class{kind: c.kinds[name], key: key, spec: s, shared: j.Shared, core: c, user: j.user, queues: queues, limited: s.Run.TimeLimit > 0}
		if k.require, k.broken = match.Compile(s.Require); k.broken == nil {
			k.prefer, k.broken = match.Compile(s.Prefer)
		}
		k.broken, k.counted = cmp.Or(k.broken, closed), capped || s.GPUShare > 0 || s.Resources != nil
		k.tiered = len(k.prefer) > 0 || j.user.rules.Groups != nil || queues != nil && queues[0].Sequence != queues[len(queues)-1].Sequence
		c.classes[key] = k
	}
	k.members++
	j.class = k
}

func (c *Core) leaveClass(j *job) {
	if j.class.members--; j.class.members == 0 {
		delete(c.classes, j.class.key)
		if j.class.classes--; j.class.classes == 0 {
			delete(c.kinds, j.class.name)
		}
	}
	j.class = nil
}

func (k *class) score(w *worker) int {
	if w.index >= len(k.fits) {
		k.fits = append(k.fits, make([]fit, w.index+1-len(k.fits))...)
	}
	f := &k.fits[w.index]
	if f.stamp != w.stamp {
		*f = fit{w.stamp, unfit}
		if k.obstacle(w) == (obstacle{}) {
			f.score = k.preferences(w)
		}
	}
	return f.score
}

func (k *class) preferences(w *worker) int {
	met := 0
	for _, condition := range k.prefer {
		if condition.Holds(match.FactsOf(w.Name, &w.Machine, w.vitals)) {
			met++
		}
	}
	if !k.tiered {
		return 0
	}
	const span = 2*layout.MaxRank + 1
	seat := k.core.seat(w)
	score := (met*span+layout.MaxRank+k.user.rules.GroupPriority(seat))*span + layout.MaxRank
	if q := k.firstQueue(seat); q != nil {
		score -= q.Sequence
	}
	return score
}

// firstQueue is the first of a seat's queues that is open to the class, or nil.
func (k *class) firstQueue(seat *layout.Seat) *layout.Queue {
	for _, q := range seat.Queues {
		if slices.Contains(k.queues, q) {
			return q
		}
	}
	return nil
}

// lacks finds the first countable resource of which a worker has too little, or -1.
func (k *class) lacks(w *worker) int {
	return slices.IndexFunc(k.spec.Resources, func(r spec.Amount) bool {
		_, shared := k.core.config.Layout.Resources[r.Name]
		return !shared && k.core.seat(w).Resources[r.Name] < r.Count
	})
}

// obstacle is the first thing that keeps a class's tasks off a worker.
type obstacle struct {
	kind      obstacleKind
	condition int // which one, for failsCondition and fewResources
}

type obstacleKind int

const (
	brokenCondition obstacleKind = iota + 1
	fewCPUs
	littleMemory
	fewGPUs
	fewResources
	noQueue
	smallCache
	crowdedCache
	fullDisk
	failsCondition
	noDirectory
	serversAccount
	// This depends on the job, and not only on its class.
	littleTime
	// These keep a worker that fits from taking any work.
	drained
	quarantined
	owned
)

func (k *class) obstacle(w *worker) obstacle {
	needs, has := k.spec.Run.Needs, w.Machine.Capacity
	switch {
	case k.broken != nil:
		return obstacle{kind: brokenCondition}
	case !k.mayUse(w):
		return obstacle{kind: serversAccount}
	case has.CPUs < needs.CPUs:
		return obstacle{kind: fewCPUs}
	case has.Memory < needs.Memory:
		return obstacle{kind: littleMemory}
	case has.GPUs < needs.GPUs+min(k.spec.GPUShare, 1):
		return obstacle{kind: fewGPUs}
	case k.lacks(w) >= 0:
		return obstacle{fewResources, k.lacks(w)}
	case k.queues != nil && k.firstQueue(k.core.seat(w)) == nil:
		return obstacle{kind: noQueue}
	case w.shortage(k.spec, k.spec.LeastOwn) != 0:
		return obstacle{kind: w.shortage(k.spec, k.spec.LeastOwn)}
	}
	for i, condition := range k.require {
		if !condition.Holds(match.FactsOf(w.Name, &w.Machine, w.vitals)) {
			return obstacle{failsCondition, i}
		}
	}
	if !k.seesDirectory(w) {
		return obstacle{kind: noDirectory}
	}
	return obstacle{}
}

// mayUse reports whether the worker runs the tasks of the class's user.
func (k *class) mayUse(w *worker) bool {
	return !w.Machine.OwnerOnly || k.spec.Owner == spec.GridOwner
}

// seesDirectory reports whether the job's directory on the worker is the one
// that the job was submitted from. An equal path is no evidence of that.
func (k *class) seesDirectory(w *worker) bool {
	dir := k.spec.Run.Dir
	if k.spec.Run.Sandboxed() || k.spec.Host != "" && k.spec.Host == w.Machine.Host {
		return true
	}
	if _, proved := slices.BinarySearch(k.shared, w.Name); proved {
		return true
	}
	return slices.ContainsFunc(w.Machine.Shared, func(root string) bool {
		rest, ok := strings.CutPrefix(dir, strings.TrimRight(root, `/\`))
		return ok && (rest == "" || rest[0] == '/' || rest[0] == '\\')
	})
}
