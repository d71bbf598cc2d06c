package policy

import (
	"slices"
	"testing"
)

func TestMaxMinMaxArranges(t *testing.T) {
	for name, c := range map[string]struct {
		work []float64
		want []int64
	}{
		"most below the mean":  {[]float64{10, 29, 3, 7, 12}, []int64{3, 2, 4, 5, 1}},
		"most above the mean":  {[]float64{1, 9, 10}, []int64{3, 1, 2}},
		"as many on each side": {[]float64{1, 2, 3, 4}, []int64{4, 1, 3, 2}},
		"equal":                {[]float64{5, 5, 5}, []int64{1, 2, 3}},
		"alone":                {[]float64{5}, []int64{1}},
	} {
		var jobs []Job
		for i, work := range c.work {
			jobs = append(jobs, Job{ID: int64(i + 1), Work: work})
		}
		named("max-min-max").Order.(Arranger).Arrange(jobs)
		if !slices.EqualFunc(jobs, c.want, func(j Job, id int64) bool { return j.ID == id }) {
			t.Errorf("%s: got %+v, want the jobs %v", name, jobs, c.want)
		}
	}
}

func TestMaxMinMaxServesPriorityThenTurnThenNewcomers(t *testing.T) {
	want := []Job{{ID: 9, Priority: 1}, {ID: 4, Turn: 1}, {ID: 3, Turn: 2}, {ID: 1}, {ID: 2}}
	jobs := slices.Clone(want)
	slices.Reverse(jobs)
	if slices.SortFunc(jobs, named("max-min-max").Order.Compare); !slices.Equal(jobs, want) {
		t.Errorf("got %+v", jobs)
	}
}
