package policy

import (
	"math"
	"slices"
	"testing"
	"time"
)

// departing is a free slot whose machine is sure to stay for so many seconds, and no longer.
func departing(speed, after float64) Worker {
	return Worker{Room: 1, Speed: speed, Slots: []float64{0}, Stay: func(_, to float64) float64 {
		if to > after {
			return 0
		}
		return 1
	}}
}

func staying(speed float64) Worker { return Worker{Room: 1, Speed: speed, Slots: []float64{0}} }

func TestFitSuitsTasksToWorkers(t *testing.T) {
	for _, c := range []struct {
		name      string
		workers   []Worker
		snapshots time.Duration
		hazard    float64
		want      []int
	}{
		{"the longest to the fastest", []Worker{staying(9), staying(10)}, 0, 0, []int{1, 0, -1}},
		{"a shorter one to a slow worker", []Worker{staying(1), staying(10)}, 0, 0, []int{1, -1, 0}},
		{"a short one to a worker that leaves", []Worker{departing(11, 5), staying(10)}, 0, 0, []int{1, -1, 0}},
		{"none if it leaves before any would end", []Worker{departing(11, 0.1), staying(10)}, 0, 0, []int{1, -1, -1}},
		{"the longest if progress is saved", []Worker{departing(10, 5)}, time.Second, 0, []int{0, -1, -1}},
		{"the longest if no worker would do better", []Worker{{Room: 1, Speed: 10, Stay: func(from, to float64) float64 { return math.Exp(from - to) }}},
			0, 1, []int{0, -1, -1}},
	} {
		r := Round{Job: Job{SnapshotEvery: c.snapshots}, Tasks: sized(1000, 500, 10), Workers: c.workers}
		r.Pool = Pool{Workers: 2, Slots: 2, Speed: 20, Fastest: 10, Horizon: 75, Hazard: c.hazard, LeastHazard: c.hazard}
		if got := workersOf(named("fit").Placement.Place(r), 3); !slices.Equal(got, c.want) {
			t.Errorf("%s: got the workers %v, want %v", c.name, got, c.want)
		}
	}
}

func TestForeseeCountsTheRiskAsTime(t *testing.T) {
	for _, c := range []struct {
		name      string
		stays     float64
		snapshots time.Duration
		want      []int
	}{
		{"the fast worker stays", 1000, 0, []int{0, 1}},
		{"it leaves during the long task", 20, 0, []int{1, 0}},
		{"snapshots make that cheap", 20, time.Second, []int{0, 1}},
	} {
		r := Round{Job: Job{SnapshotEvery: c.snapshots}, Tasks: sized(100, 10), Workers: []Worker{departing(2, c.stays), staying(1)}}
		if got := workersOf(named("foresee").Planner.Plan(r), 2); !slices.Equal(got, c.want) {
			t.Errorf("%s: got the workers %v, want %v", c.name, got, c.want)
		}
	}
}

func TestForeseeSearchesTheOpeningOfASmallJob(t *testing.T) {
	// Longest first ends at 7, with 3+2+2 on one worker. The best is 3+3 and 2+2+2.
	round := func(mean time.Duration) Round {
		workers := []Worker{{Speed: 1, Room: 2, Slots: []float64{0}}, {Speed: 1, Room: 1, Slots: []float64{0}}}
		return Round{Job: Job{MeanDuration: mean}, Tasks: sized(3, 3, 2, 2, 2), Workers: workers}
	}
	for mean, want := range map[time.Duration]float64{0: 6, time.Second: 7} {
		r, loads := round(mean), [2]float64{}
		for _, choice := range (foresee{}).Plan(round(mean)) {
			loads[choice.Worker] += r.Time(choice.Task, choice.Worker)
		}
		if got := max(loads[0], loads[1]); got != want {
			t.Errorf("with a mean duration of %v the plan ends at %v, want %v", mean, got, want)
		}
	}
}
