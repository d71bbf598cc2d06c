package policy

import (
	"cmp"
	"math"
	"slices"

	"sheaf/internal/mapping"
)

// This file has the policies that go by the forecast.

const (
	// A worker suits a task if its chance of staying for it is at least this share of a typical worker's.
	fairChance = 0.85
	// A slot is left idle if its chance is under poorChance, and under that share of the best worker's.
	poorChance = 0.15
	// leastChance bounds the penalty for a worker that is sure to leave.
	leastChance = 0.02
)

// chance is how likely a worker is to stay through a time, by a function that may be nil.
func chance(stay func(from, to float64) float64, from, to float64) float64 {
	if stay == nil {
		return 1
	}
	return stay(from, to)
}

// atStake is how much of a task's time is lost if its worker leaves at the very end.
func (j *Job) atStake(length float64) float64 {
	if j.SnapshotEvery > 0 {
		return min(length, j.SnapshotEvery.Seconds())
	}
	return length
}

// setback is the time that a task is expected to lose if it runs on workers that stay for it
// with the given chance, until one does.
func (j *Job) setback(length, stays float64) float64 {
	if stays >= 1 || length <= 0 {
		return 0
	}
	// Each stretch between snapshots takes (e^x - 1) / x of its time, for x departures in it.
	x := -math.Log(max(stays, leastChance)) * j.atStake(length) / length
	return length * (math.Expm1(x)/x - 1)
}

// fit gives each free slot, the best first, the longest task that it should finish before its
// machine leaves and before the rest of the job is done.
type fit struct{}

func (fit) Picks() {}

func (fit) Place(r Round) (choices []Choice) {
	tasks, workers, merits := ordered(len(r.Tasks)), ordered(len(r.Workers)), make([]float64, len(r.Workers))
	for w := range workers {
		length := r.Time(0, w)
		merits[w] = r.Workers[w].Fetch + length + r.Job.setback(length, chance(r.Workers[w].Stay, 0, length))
	}
	slices.SortStableFunc(workers, func(a, b int) int { return cmp.Compare(merits[a], merits[b]) })
	for _, w := range workers {
		for range min(r.Workers[w].Room, len(tasks)) {
			at, reason := pick(&r, tasks, w)
			if at < 0 {
				break
			}
			choices = append(choices, Choice{tasks[at], w, reason})
			copy(tasks[1:], tasks[:at]) // the front is the shorter part
			tasks = tasks[1:]
		}
	}
	return choices
}

// pick finds a worker's task among some that are in the order of their ranks, or -1.
func pick(r *Round, tasks []int, w int) (at int, reason string) {
	reason = "the longest waiting task, on the best free slot"
	for ; ; at = min(at+1+at/4, len(tasks)-1) {
		length := r.Time(tasks[at], w)
		stays, staked := chance(r.Workers[w].Stay, 0, length), r.Job.atStake(length) == length
		typical := r.Tasks[tasks[at]].Size * float64(r.Pool.Slots) / r.Pool.Speed
		switch last := at == len(tasks)-1; {
		case last && staked && stays < poorChance*math.Exp(-r.Pool.LeastHazard*length):
			return -1, ""
		case last:
			return at, reason
		case staked && stays < fairChance*math.Exp(-r.Pool.Hazard*typical):
			reason = "a shorter task, since the worker may leave"
		case length > max(r.Pool.Horizon, r.Pool.Horizon/2+r.Tasks[tasks[at]].Size/r.Pool.Fastest):
			reason = "a shorter task, since the worker is too slow for the longest"
		default:
			return at, reason
		}
	}
}

// foresee is heft with the time that a task may lose to a departure added to its end.
type foresee struct{}

func (foresee) PlansGraphs() {}

func (foresee) Plan(r Round) []Choice {
	booked := earliestEnds(&r, func(b booking) float64 {
		return r.Job.setback(b.end-b.start, chance(r.Workers[b.worker].Stay, b.start, b.end))
	})
	useIdle(&r, booked)
	if searched := searchOpening(&r, booked); searched != nil {
		return searched
	}
	if r.fetchesDiffer() {
		return byStart(booked, "earliest end, counting the inputs that each worker lacks")
	}
	return byStart(booked, "earliest end, allowing for workers that may leave")
}

// searchOpening looks for a better first plan for a job with hardly more tasks than slots. Such a
// job is decided by its first moves, while a longer one evens itself out. It returns nil if it
// finds none, or if risks or parents are in play, which a search does not weigh.
func searchOpening(r *Round, booked []booking) []Choice {
	slots := 0
	for i := range r.Workers {
		if slots += r.Workers[i].Room; r.Workers[i].Stay != nil {
			return nil
		}
	}
	if r.Job.MeanDuration > 0 || len(r.Tasks) > 2*slots || len(r.Tasks) > affordable(r) ||
		slices.ContainsFunc(r.Tasks, func(t Task) bool { return len(t.Parents) > 0 }) {
		return nil
	}
	s := searcher{"a search", mapping.NewTabu}.search(r, len(r.Tasks))
	s.Advance(quickSteps)
	if last := slices.MaxFunc(booked, func(a, b booking) int { return cmp.Compare(a.end, b.end) }); s.Makespan(s.Search.Best()) > last.end*(1-leastGain) {
		return nil
	}
	return s.Best()
}

// useIdle gives the slots that were shunned only for their risk the tasks that would start last.
// Such a task stakes little on the try: if it is lost before its turn, it is where it would have been.
func useIdle(r *Round, booked []booking) {
	const tries = 8
	late := slices.DeleteFunc(ordered(len(booked)), func(task int) bool { return booked[task].start == 0 || len(r.Tasks[task].Parents) > 0 })
	slices.SortStableFunc(late, func(a, b int) int { return cmp.Compare(booked[b].start, booked[a].start) })
	used := make([]int, len(r.Workers))
	for _, b := range booked {
		used[b.worker]++
	}
	for w := range r.Workers {
		for room := r.Workers[w].Room - used[w]; room > 0 && r.Workers[w].Stay != nil; room-- {
			i := slices.IndexFunc(late[:min(len(late), tries)], func(task int) bool {
				length, b := r.Time(task, w), booked[task]
				stays := r.Workers[w].Stay(0, length)
				return stays >= poorChance && stays*length+(1-stays)*(b.end+max(length-b.start, 0)) < b.end
			})
			if i < 0 {
				break
			}
			booked[late[i]], late = booking{w, 0, r.Time(late[i], w)}, slices.Delete(late, i, i+1)
		}
	}
}

func ordered(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
