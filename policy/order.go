package policy

import (
	"cmp"
	"slices"
)

// arrival serves higher priorities first, and equal ones as they were submitted.
type arrival struct{ backfill Backfill }

func (arrival) Compare(a, b Job) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
}

func (o arrival) Backfill() Backfill { return o.backfill }

// maxMinMax is the order of Sathia Bhama et al. It takes jobs by turns from the long and
// the short end, beginning with the side of the mean on which more of them lie.
type maxMinMax struct{}

func (maxMinMax) Compare(a, b Job) int {
	// As an unsigned number, the turn before 0 is the last of all.
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(uint64(a.Turn-1), uint64(b.Turn-1)), cmp.Compare(a.ID, b.ID))
}

func (maxMinMax) Backfill() Backfill { return ByEstimate }

func (maxMinMax) Arrange(jobs []Job) {
	mean, balance := 0.0, 0
	for _, j := range jobs {
		mean += j.Work / float64(len(jobs))
	}
	for _, j := range jobs {
		balance += cmp.Compare(j.Work, mean)
	}
	// Each end has its own list, so that the older of two equal jobs goes first at both.
	ends := [2][]Job{
		slices.SortedStableFunc(slices.Values(jobs), func(a, b Job) int { return cmp.Compare(b.Work, a.Work) }),
		slices.SortedStableFunc(slices.Values(jobs), func(a, b Job) int { return cmp.Compare(a.Work, b.Work) }),
	}
	if balance < 0 {
		ends[0], ends[1] = ends[1], ends[0]
	}
	taken := make(map[int64]bool, len(jobs))
	for i := range jobs {
		end := &ends[i%2]
		for taken[(*end)[0].ID] {
			*end = (*end)[1:]
		}
		jobs[i], taken[(*end)[0].ID] = (*end)[0], true
	}
}
