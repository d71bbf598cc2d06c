package policy

import (
	"cmp"
	"math"
	"slices"
)

// heft is the list scheduler of Topcuoglu, Hariri and Wu: tasks by upward rank, each to the
// slot where it ends earliest, also in a gap between tasks that are already there.
type heft struct{}

func (heft) PlansGraphs() {}

// booking is a task's time in a slot.
type booking struct {
	worker     int
	start, end float64
}

func (heft) Plan(r Round) []Choice {
	return byStart(earliestEnds(&r, nil), "earliest end, longest path first")
}

// byStart turns each task's booking into a choice.
func byStart(booked []booking, reason string) []Choice {
	choices := make([]Choice, len(booked))
	for task, b := range booked {
		choices[task] = Choice{task, b.worker, reason}
	}
	slices.SortStableFunc(choices, func(a, b Choice) int { return cmp.Compare(booked[a.Task].start, booked[b.Task].start) })
	return choices
}

// earliestEnds books each task in turn. Penalty, which may be nil, is the time that a booking
// counts for beyond its own.
func earliestEnds(r *Round, penalty func(booking) float64) []booking {
	booked := make([]booking, len(r.Tasks))
	diaries := make([][][]booking, len(r.Workers)) // by worker and slot, in order of time
	for w := range r.Workers {
		diaries[w] = make([][]booking, min(len(r.Workers[w].Slots), len(r.Tasks)))
	}
	for task := range r.Tasks {
		best, least, bestSlot, bestAt := booking{}, math.Inf(1), 0, 0
		for w := range r.Workers {
			ready, length := inputsArrive(r.Tasks[task].Parents, booked, w), r.Time(task, w)
			for slot, diary := range diaries[w] {
				start, at := firstGap(diary, max(ready, r.Workers[w].Slots[slot]), length)
				b, cost := booking{w, start, start + length}, start+length
				if penalty != nil && cost < least {
					cost += penalty(b)
				}
				if cost < least {
					best, least, bestSlot, bestAt = b, cost, slot, at
				}
			}
		}
		booked[task], diaries[best.worker][bestSlot] = best, slices.Insert(diaries[best.worker][bestSlot], bestAt, best)
	}
	return booked
}

// inputsArrive is when a worker has all the parents' data.
func inputsArrive(parents []Parent, booked []booking, worker int) (at float64) {
	for _, p := range parents {
		if p.Task >= 0 {
			p.Worker, p.Ends = booked[p.Task].worker, booked[p.Task].end
		}
		if p.Worker != worker {
			p.Ends += p.Transfer
		}
		at = max(at, p.Ends)
	}
	return at
}

// firstGap is the earliest start from a moment on that leaves room for a length, and its place
// in the diary.
func firstGap(diary []booking, from, length float64) (start float64, at int) {
	at, _ = slices.BinarySearchFunc(diary, from, func(b booking, from float64) int { return cmp.Compare(b.end, from) })
	for start = from; at < len(diary) && start+length > diary[at].start; at++ {
		start = max(start, diary[at].end)
	}
	return start, at
}
