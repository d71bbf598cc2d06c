package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"sheaf/internal/lab/model"
)

// The example and its schedule are those of Topcuoglu, Hariri and Wu, "Performance-effective and
// low-complexity task scheduling for heterogeneous computing" (2002), numbered from 0.
func TestHEFTMakesThePapersSchedule(t *testing.T) {
	job := model.Job{CPUs: 1, Parents: make([][]model.Edge, 10), Times: [][]float64{
		{14, 16, 9}, {13, 19, 18}, {11, 13, 19}, {13, 8, 17}, {12, 13, 10}, {13, 16, 9}, {7, 15, 11}, {5, 11, 14}, {18, 12, 20}, {21, 7, 16},
	}}
	for _, times := range job.Times {
		job.Work = append(job.Work, slices.Min(times))
	}
	for _, e := range []struct{ from, to, data int }{
		{0, 1, 18}, {0, 2, 12}, {0, 3, 9}, {0, 4, 11}, {0, 5, 14}, {1, 7, 19}, {1, 8, 16}, {2, 6, 23},
		{3, 7, 27}, {3, 8, 23}, {4, 8, 13}, {5, 7, 15}, {6, 9, 17}, {7, 9, 11}, {8, 9, 13},
	} {
		job.Parents[e.to] = append(job.Parents[e.to], model.Edge{Parent: e.from, Bytes: float64(e.data)})
	}
	world := worldOf(pool(1, 1, 1), job)
	world.Network = model.Network{Link: 1, Push: true}
	result := traced(t, world, "heft")

	type placed struct {
		machine  int
		from, to float64
	}
	var got [10]placed
	for _, bar := range bars(result, Ran) {
		got[bar.Task] = placed{bar.Machine, bar.From, bar.To}
	}
	want := [10]placed{{2, 0, 9}, {0, 27, 40}, {2, 9, 28}, {1, 18, 26}, {2, 28, 38}, {1, 26, 42}, {2, 38, 49}, {0, 57, 62}, {1, 56, 68}, {1, 73, 80}}
	if got != want {
		t.Errorf("the schedule is\n%v, want\n%v", got, want)
	}
	near(t, "the makespan", result.Makespan, 80)
}

func TestMaxMinMaxAlternatesShortAndLongJobs(t *testing.T) {
	for policy, want := range map[string]struct {
		order []float64
		wait  float64
	}{"max-min-max": {[]float64{3, 29, 7, 12, 10}, 25}, "fcfs": {[]float64{10, 29, 3, 7, 12}, 28}} {
		result := traced(t, worldOf(pool(1), bag(10), bag(29), bag(3), bag(7), bag(12)), policy)
		var order []float64
		for _, bar := range bars(result, Ran) {
			order = append(order, bar.To-bar.From)
		}
		if !slices.Equal(order, want.order) {
			t.Errorf("%s runs %v, want %v", policy, order, want.order)
		}
		near(t, "the mean wait under "+policy, result.MeanWait, want.wait)
	}
}

// The properties are those that Kiran et al. prove for tasks of equal length, under any speeds.
func TestReplicaKeepsItsGuarantees(t *testing.T) {
	const length = 20
	for _, m := range []int{2, 3, 4, 8, 16, 32} {
		t.Run(fmt.Sprint(m, " processors"), func(t *testing.T) {
			for seed := range uint64(6) {
				r := rand.New(rand.NewPCG(seed, uint64(m)))
				n, machines := m+r.IntN(4*m), pool(make([]float64, m)...)
				for i := range machines {
					machines[i].Steps = varying(r, 3)
				}
				result := traced(t, worldOf(machines, model.Job{CPUs: 1, Work: slices.Repeat([]float64{length}, n)}), "replica")
				near(t, "the utilisation", result.Utilisation, 1)
				if bound := length * (float64(n) + float64(m)*math.Log(float64(m-1)) + float64(m)); result.TPCC > bound {
					t.Errorf("seed %d: the TPCC is %v, over its bound of %v", seed, result.TPCC, bound)
				}
				if err := checkInstances(result, m); err != nil {
					t.Errorf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

// checkInstances looks at the running tasks at each moment at which an attempt starts.
func checkInstances(result *Result, m int) error {
	attempts := bars(result, Ran, CopyWon, Beaten)
	for _, moment := range attempts {
		instances, fewest, most := map[int]int{}, m, 0
		for _, a := range attempts {
			if a.From <= moment.From && moment.From < a.To {
				instances[a.Task]++
			}
		}
		for _, count := range instances {
			fewest, most = min(fewest, count), max(most, count)
		}
		if most > fewest+1 {
			return fmt.Errorf("at %v the tasks' instances are uneven: %v", moment.From, instances)
		}
		ends := bars(result, Ran, CopyWon)
		if most > 1 && ends[len(ends)-m].To > moment.From {
			return fmt.Errorf("at %v there is a copy, with over %d tasks left", moment.From, m-1)
		}
	}
	return nil
}
