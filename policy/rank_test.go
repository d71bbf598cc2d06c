package policy

import (
	"cmp"
	"slices"
	"testing"
)

// inOrder lists the tasks by falling rank.
func inOrder(ranks []float64) []int {
	order := make([]int, len(ranks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ranks[b], ranks[a]) })
	return order
}

func TestRankingsOfTasksWithoutPowers(t *testing.T) {
	for name, want := range map[string][]int{
		"auto": {3, 0, 2, 1}, "lsfn": {3, 0, 2, 1}, "ssfn": {1, 2, 0, 3}, "pf": {0, 3, 2, 1}, "midsfn": {2, 0, 3, 1},
	} {
		if got := inOrder(named(name).Ranking.Rank(Workload{Sizes: []float64{9, 1, 5, 10}})); !slices.Equal(got, want) {
			t.Errorf("%s gave the order %v, want %v", name, got, want)
		}
	}
}

func TestThirds(t *testing.T) {
	for value, want := range map[float64]Level{0: Low, 2.9: Low, 3: Medium, 6: Medium, 6.1: High, 9: High} {
		if got := Thirds(0, 9)(value); got != want {
			t.Errorf("%v is at the level %d, want %d", value, got, want)
		}
	}
	if got := Thirds(4, 4)(4); got != Medium {
		t.Errorf("equal values are at the level %d", got)
	}
}

func TestATinyParentRanksAboveItsChild(t *testing.T) {
	w := Workload{Sizes: []float64{1e18, 1e-9, 1e-9}, Parents: [][]Parent{{{Task: 1}}, {{Task: 2}}, nil}}
	if got := inOrder(named("heft").Ranking.Rank(w)); !slices.Equal(got, []int{2, 1, 0}) {
		t.Errorf("got the order %v", got)
	}
}
