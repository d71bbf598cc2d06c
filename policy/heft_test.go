package policy

import (
	"math"
	"slices"
	"testing"
)

// TestHEFTOnThePapersExample has the graph, ranks and schedule of Topcuoglu, Hariri and Wu,
// "Performance-effective and low-complexity task scheduling for heterogeneous computing" (2002).
func TestHEFTOnThePapersExample(t *testing.T) {
	tasks := []struct {
		times   []float64
		parents [][2]int // the task and its transfer
		rank    float64
		worker  int
	}{
		{[]float64{14, 16, 9}, nil, 108, 2},
		{[]float64{13, 19, 18}, [][2]int{{0, 18}}, 77, 0},
		{[]float64{11, 13, 19}, [][2]int{{0, 12}}, 80, 2},
		{[]float64{13, 8, 17}, [][2]int{{0, 9}}, 80, 1},
		{[]float64{12, 13, 10}, [][2]int{{0, 11}}, 69, 2},
		{[]float64{13, 16, 9}, [][2]int{{0, 14}}, 63.333, 1},
		{[]float64{7, 15, 11}, [][2]int{{2, 23}}, 42.667, 2},
		{[]float64{5, 11, 14}, [][2]int{{1, 19}, {3, 27}, {5, 15}}, 35.667, 0},
		{[]float64{18, 12, 20}, [][2]int{{1, 16}, {3, 23}, {4, 13}}, 44.333, 1},
		{[]float64{21, 7, 16}, [][2]int{{6, 17}, {7, 11}, {8, 13}}, 14.667, 1},
	}
	parents := func(task int, place func(int) int) (list []Parent) {
		for _, p := range tasks[task].parents {
			list = append(list, Parent{Task: place(p[0]), Transfer: float64(p[1])})
		}
		return list
	}
	var w Workload
	for i, task := range tasks {
		w.Sizes = append(w.Sizes, (task.times[0]+task.times[1]+task.times[2])/3)
		w.Parents = append(w.Parents, parents(i, func(parent int) int { return parent }))
	}
	ranks := named("heft").Ranking.Rank(w)
	order, r := inOrder(ranks), Round{Workers: []Worker{queued(1, 0), queued(1, 0), queued(1, 0)}}
	for _, i := range order {
		if math.Abs(ranks[i]-tasks[i].rank) > 0.001 {
			t.Errorf("task %d has the rank %v, want %v", i, ranks[i], tasks[i].rank)
		}
		r.Tasks = append(r.Tasks, Task{Position: i, Parents: parents(i, func(parent int) int { return slices.Index(order, parent) })})
		r.Times = append(r.Times, tasks[i].times)
	}
	var byStart []int
	for _, choice := range named("heft").Planner.Plan(r) {
		i := order[choice.Task]
		if byStart = append(byStart, i); choice.Worker != tasks[i].worker {
			t.Errorf("task %d is on the worker %d, want %d", i, choice.Worker, tasks[i].worker)
		}
	}
	if want := []int{0, 2, 3, 5, 1, 4, 6, 8, 7, 9}; !slices.Equal(byStart, want) {
		t.Errorf("the tasks start in the order %v, want %v", byStart, want)
	}
}

func TestHEFTFillsAGapOnlyIfTheTaskFits(t *testing.T) {
	for size, first := range map[float64]int{10: 1, 11: 0} {
		r := Round{Tasks: sized(20, size), Workers: []Worker{queued(1, 0)}}
		r.Tasks[0].Parents = []Parent{{Task: -1, Worker: -1, Ends: 6, Transfer: 4}}
		if got := named("heft").Planner.Plan(r); got[0].Task != first {
			t.Errorf("with a gap of 10 and a task of %v: %+v", size, got)
		}
	}
}
