package report

import (
	"slices"

	"sheaf/internal/lab/sim"
)

// Larger pools are sampled. Averaging their lanes would hide all but the commonest activity.
const (
	maxLanes = 128
	// A pool of up to smallPool machines shows them all, if need be with fewer lanes than
	// slots. A larger one shows as many as fit with all their slots, and at least leastSample.
	smallPool   = 32
	leastSample = 16
)

// group is a machine that a Gantt chart shows, and the lanes that stand for its slots.
type group struct {
	sim.Lane
	machine int
	lanes   block
}

// piece is a bar, or the part of one that lies in adjacent lanes.
type piece struct {
	sim.Bar
	lanes block
}

// choose picks the machines to show, evenly through the pool but with the one that finished
// last, and gives them lanes.
func choose(trace *sim.Trace) []group {
	total := len(trace.Machines)
	groups := make([]group, sampleSize(trace.Machines))
	last := lastToFinish(trace)
	for i := range groups {
		m := i * total / len(groups)
		if m <= last && last < (i+1)*total/len(groups) {
			m = last
		}
		groups[i] = group{Lane: trace.Machines[m], machine: m}
		groups[i].Slots = max(groups[i].Slots, 1)
	}
	for quota := maxLanes; ; quota-- {
		next := 0
		for i, g := range groups {
			groups[i].lanes = block{next, next + min(g.Slots, quota)}
			next = groups[i].lanes.hi
		}
		if next <= maxLanes {
			return groups
		}
	}
}

func sampleSize(machines []sim.Lane) int {
	if len(machines) <= smallPool {
		return len(machines)
	}
	slots := 0
	for _, m := range machines {
		slots += max(m.Slots, 1)
	}
	return min(max(maxLanes*len(machines)/slots, leastSample), len(machines))
}

func lastToFinish(trace *sim.Trace) int {
	for _, b := range slices.Backward(trace.Bars) {
		if b.Activity == sim.Ran || b.Activity == sim.CopyWon {
			return b.Machine
		}
	}
	return 0
}

// lanesOf gives the lanes that show some slots. They may be none, if slots are sampled.
func (g group) lanesOf(slots block) block {
	lane := func(slot int) int { return g.lanes.lo + (slot*(g.lanes.hi-g.lanes.lo)+g.Slots-1)/g.Slots }
	return block{lane(slots.lo), lane(slots.hi)}
}

// place lays the bars of some machines into their lanes, up to a moment. The pieces are in
// the order in which to paint them.
func place(bars []sim.Bar, groups []group, end float64) []piece {
	index := map[int]int{}
	for i, g := range groups {
		index[g.machine] = i
	}
	var layers [len(activities)][]piece
	add := func(b sim.Bar, lanes block) {
		if b.From, b.To = max(b.From, 0), min(b.To, end); b.From <= b.To && lanes.lo < lanes.hi {
			layers[b.Activity] = append(layers[b.Activity], piece{b, lanes})
		}
	}
	attempts := make([][]sim.Bar, len(groups))
	for _, b := range bars {
		if i, shown := index[b.Machine]; shown && coversMachine(b.Activity) {
			add(b, groups[i].lanes)
		} else if shown {
			attempts[i] = append(attempts[i], b)
		}
	}
	for i, g := range groups {
		for _, s := range pack(attempts[i], g.Slots) {
			for _, slots := range s.slots {
				for _, b := range s.bars {
					add(b, g.lanesOf(slots))
				}
			}
		}
	}
	return slices.Concat(layers[:]...)
}

func coversMachine(a sim.Activity) bool { return a == sim.Away || a == sim.Owned }
