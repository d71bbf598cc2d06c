package chart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/jobgraph"
)

func TestATimelineHasALaneForEachSlot(t *testing.T) {
	start := time.Date(2026, 1, 1, 12, 0, 0, 0, time.Local)
	span := func(task int64, worker string, began, duration float64, fate client.Fate) clientx.Span {
		return clientx.Span{Task: task, Worker: worker, Started: start.Add(client.Seconds(began).Duration()), Duration: client.Seconds(duration), Fate: fate}
	}
	spans := []clientx.Span{
		span(1, "a", 0, 4, client.FateUseful), span(2, "a", 0, 10, client.FateLostCopy), span(3, "b", 0, 2, client.FateEvicted),
		span(3, "a", 4, 4, client.FateUseful), span(2, "b", 5, 5, client.FateUseful),
	}
	spans[3].Resumed, spans[3].TransferWait, spans[4].Copy = true, 1, true
	timeline := Lanes(7, &clientx.Timeline{Spans: spans})
	var got []string
	for _, b := range timeline.Bars {
		got = append(got, fmt.Sprintf("%s %g+%g in %d", b.Kind, b.X, b.Width, int(b.Y/widestLane)))
	}
	for _, m := range timeline.Marks {
		got = append(got, fmt.Sprintf("%s %g to %g", m.Kind, m.FromX, m.X))
	}
	want := "useful 0+40 in 0, lost_copy 0+100 in 1, evicted 0+20 in 2, transfer 40+10 in 0, useful 50+40 in 0, useful 50+50 in 2, migration 20 to 40, copy 0 to 50"
	if strings.Join(got, ", ") != want || len(timeline.Key) != 6 {
		t.Errorf("got %q with the key %v\nwant %s", got, timeline.Key, want)
	}

	for i := range 5000 {
		spans = append(spans, span(int64(i), fmt.Sprint("w", i/8), 9, 1, client.FateRunning))
	}
	if timeline = Lanes(7, &clientx.Timeline{Spans: spans}); timeline.Height > usualHeight*1.1 {
		t.Errorf("5,000 lanes take %v pixels", timeline.Height)
	}
}

func TestAxesAreRoundAndHoldTheirValues(t *testing.T) {
	from := time.Date(2026, 1, 1, 12, 0, 7, 0, time.Local)
	for _, c := range []struct {
		span time.Duration
		most float64
		want string
	}{
		{time.Minute, 0, "2 12:00:15"}, {10 * time.Minute, 7, "8 12:02"}, {24 * time.Hour, 1001, "1.2k 18:00"}, {30 * 24 * time.Hour, 2e6, "2M 5 Jan"},
	} {
		p, _ := newPlot("", from, from.Add(c.span), c.most)
		if got := p.Y[2].Label + " " + p.X[0].Label; got != c.want || len(p.X) > 5 {
			t.Errorf("%v up to %v: the top and the first of %d ticks are %s, want %s", c.span, c.most, len(p.X), got, c.want)
		}
	}
}

func TestAGraphPutsEachJobAfterAllThatItWaitsFor(t *testing.T) {
	g := LayOut(jobgraph.Graph{
		{ID: 1}, {ID: 2, After: []client.Dependency{{Job: 1}}}, {ID: 3, After: []client.Dependency{{Job: 1}, {Job: 99}}},
		{ID: 4, After: []client.Dependency{{Job: 1}, {Job: 3}}},
	}, 2, false)
	var got []string
	for _, b := range g.Boxes {
		got = append(got, fmt.Sprint(b.X/(boxWidth+columnGap), b.Y/(boxHeight+rowGap)))
	}
	if want := "0 0, 1 0, 1 1, 2 0"; strings.Join(got, ", ") != want || len(g.Edges) != 4 {
		t.Errorf("the places are %q, want %s; there are %d edges", got, want, len(g.Edges))
	}
}
