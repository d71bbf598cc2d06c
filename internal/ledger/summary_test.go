package ledger

import (
	"testing"

	"sheaf/internal/calendar"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

func TestPagesAddUpAsTheirEntriesDo(t *testing.T) {
	f := newFixture(t, nil)
	add := func(from, until, jobs int) {
		for i := from; i < until; i++ {
			r := f.record(i+1, int64(1+i%jobs), string(rune('a'+i%5)), at(2*i))
			if i%7 == 0 {
				r.Usage.Succeeded, r.Usage.Outcome = 0, wire.Failed
			}
			f.Add([]core.Record{r})
		}
	}
	add(0, 70_000, 3)
	add(70_000, 100_000, 2*maxSummarised)
	f.reopen()
	add(100_000, 160_000, 2)
	if n := len(f.stored); f.stored[0].Summary == nil || f.stored[n-1].Summary != nil || f.full[len(f.full)-1].summary == nil {
		t.Fatalf("the pages are %+v", f.stored)
	}
	middle, onWorker, ofJob := everything, everything, everything
	middle.Since, middle.Until, onWorker.Worker, ofJob.Job = at(10_000), at(250_000), "b", 2
	for _, filter := range []Filter{everything, middle, onWorker, ofJob} {
		for _, grouping := range []Grouping{{Job: true}, {Worker: true, Queue: true}, {User: true, Period: calendar.Day}} {
			view, singly := f.View(nil), summer{Grouping: grouping, filter: filter, totals: map[Key]*Total{}}
			got, err := view.Sum(t.Context(), filter, grouping)
			check(t, err)
			if check(t, view.Each(t.Context(), filter, singly.add)); len(got) != len(singly.totals) {
				t.Fatalf("%+v by %+v has %d totals, want %d", filter, grouping, len(got), len(singly.totals))
			}
			for key, want := range singly.totals {
				if got[key] == nil || *got[key] != *want {
					t.Errorf("%+v by %+v has for %+v %+v, want %+v", filter, grouping, key, got[key], want)
				}
			}
		}
	}
}

func TestSummariesInMemoryAreBounded(t *testing.T) {
	c := summaries{kept: map[summaryKey][]subtotal{}}
	for _, blob := range []string{"a", "b", "b", "c", "d"} {
		c.put(summaryKey{blob: blob}, make([]subtotal, maxSubtotals/3))
	}
	if len(c.kept) != 3 || c.subtotals != maxSubtotals/3*3 {
		t.Errorf("%d summaries are kept, and counted as %d subtotals", len(c.kept), c.subtotals)
	}
}
