package core

import (
	"fmt"
	"slices"
	"strings"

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
	// broken is set if a stored condition no longer compiles.
	broken error

	fits   []fit  // by worker index
	fullIn uint64 // the last round in which no worker had room
	// spare lists the workers that could take a copy, as of the round spareIn.
	spare   []*worker
	spareIn uint64
	// clearedIn is the last round in which no copy was left to give way to it.
	clearedIn uint64
	// reservedIn is the last round in which no worker was left for it to reserve.
	reservedIn uint64
}

// fit remembers how well a worker suits a class, until the worker's stamp rises.
type fit struct {
	stamp uint64
	score int
}

// unfit is the score of a worker that cannot run a class's tasks. Any other
// score counts the preferences that it meets.
const unfit = -1

func (c *Core) joinClass(j *job) {
	s := j.Spec
	key := fmt.Sprintf("%v %v %v %v %q %q %q %q %q %q", s.Run.Needs, s.HasInputs(), s.Run.Bulk, s.LeastOwn, s.Require, s.Prefer, s.Run.Dir, s.Host, j.Shared, s.Owner)
	k := c.classes[key]
	if k == nil {
		k = &class{key: key, spec: s, shared: j.Shared}
		if k.require, k.broken = match.Compile(s.Require); k.broken == nil {
			k.prefer, k.broken = match.Compile(s.Prefer)
		}
		c.classes[key] = k
	}
	k.members++
	j.class = k
}

func (c *Core) leaveClass(j *job) {
	if j.class.members--; j.class.members == 0 {
		delete(c.classes, j.class.key)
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
	return met
}

// obstacle is the first thing that keeps a class's tasks off a worker.
type obstacle struct {
	kind      obstacleKind
	condition int // which one, for failsCondition
}

type obstacleKind int

const (
	brokenCondition obstacleKind = iota + 1
	fewCPUs
	littleMemory
	fewGPUs
	smallCache
	crowdedCache
	fullDisk
	failsCondition
	noDirectory
	serversAccount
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
	case has.GPUs < needs.GPUs:
		return obstacle{kind: fewGPUs}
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
	return w.Machine.OnlyFor == "" || w.Machine.OnlyFor == k.spec.Owner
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
