package report

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/lab/sim"
)

func TestTicks(t *testing.T) {
	for end, want := range map[float64]string{
		0.35:        "0, 0.1 s, 0.2 s, 0.3 s",
		18.25:       "0, 5 s, 10 s, 15 s",
		80:          "0, 15 s, 30 s, 45 s, 60 s, 75 s",
		724:         "0, 5 min, 10 min",
		86400:       "0, 6 h, 12 h, 18 h, 24 h",
		340 * 86400: "0, 100 d, 200 d, 300 d",
	} {
		var labels []string
		for _, tick := range newAxis(end).Ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, ", "); got != want {
			t.Errorf("to %v: got %s, want %s", end, got, want)
		}
	}
}

func TestEveryAttemptGetsSlotsOfItsOwn(t *testing.T) {
	for seed := range uint64(20) {
		bars := pool{machines: 1, slots: 16, tasks: 300, widest: 9, length: 10}.run(seed).Trace.Bars
		var busyUntil [16]float64
		stays := pack(bars, 16)
		for _, s := range stays {
			b, held := s.bars[0], 0
			for _, slots := range s.slots {
				for slot := slots.lo; slot < slots.hi; slot++ {
					if busyUntil[slot] > b.From {
						t.Fatalf("seed %d: slot %d is given twice at %v", seed, slot, b.From)
					}
					busyUntil[slot] = b.To
					held++
				}
			}
			if held != b.CPUs {
				t.Fatalf("seed %d: %+v holds %d slots", seed, b, held)
			}
		}
		if len(stays) != len(bars) {
			t.Fatalf("seed %d: %d stays for %d bars", seed, len(stays), len(bars))
		}
	}
}

func TestFetchingSharesItsAttemptsLane(t *testing.T) {
	for _, runsFrom := range []float64{1, 3} {
		trace := &sim.Trace{Machines: []sim.Lane{{Slots: 2}}, Bars: []sim.Bar{
			{Task: 0, CPUs: 1, To: 2},
			{Task: 1, CPUs: 1, From: 1, To: 3, Activity: sim.Fetching},
			{Task: 1, CPUs: 1, From: runsFrom, To: 5},
			{From: 4, To: math.Inf(1), Activity: sim.Owned},
		}}
		pieces := place(trace.Bars, choose(trace), 5)
		var got []block
		for _, p := range pieces {
			got = append(got, p.lanes)
		}
		if want := []block{{0, 1}, {1, 2}, {1, 2}, {0, 2}}; !slices.Equal(got, want) || pieces[3].To != 5 {
			t.Errorf("running from %v: %+v", runsFrom, pieces)
		}
	}
}

func TestASampleHasTheMachineThatFinishedLast(t *testing.T) {
	trace := &sim.Trace{Machines: slices.Repeat([]sim.Lane{{Slots: 1}}, 2000), Bars: []sim.Bar{{Machine: 1234}, {Activity: sim.Away}}}
	groups := choose(trace)
	if len(groups) != maxLanes || !slices.ContainsFunc(groups, func(g group) bool { return g.machine == 1234 }) {
		t.Errorf("got %+v", groups)
	}
}

func TestMergingShowsWhatMostlyFilledAStep(t *testing.T) {
	at := func(activity sim.Activity, from, to float64) piece {
		return piece{sim.Bar{Activity: activity, From: from, To: to}, block{1, 2}}
	}
	pieces := []piece{at(sim.Ran, 0, 2.3), at(sim.Evicted, 2.3, 3.2), at(sim.Ran, 10, 30), at(sim.Owned, 20, 30)}
	want := &merged{Steps: fewestSteps, Lanes: 2, Layers: []layer{{"ran", "M0 1.5h2m8 0h20"}, {"evicted", "M2 1.5h1"}, {"owner", "M20 1.5h10"}}}
	if got := merge(pieces, 2, newAxis(fewestSteps), 0); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestUsage(t *testing.T) {
	trace := &sim.Trace{Usage: []sim.Usage{{Slots: 4, Busy: 4, Waiting: 3}, {At: 5, Slots: 4, Busy: 1}}}
	u := newUsage(&sim.Result{Makespan: 10, Trace: trace}, newAxis(20))
	if u.Busy != "M0 1000H0V0H250V750H500V1000" || u.MostSlots != "4" || u.MostWaiting != "3" {
		t.Errorf("got %+v", u)
	}
	if means := average([]level{{0, 8}, {1.25, 0}}, usageSteps); means[0].value != 8 || math.Abs(means[1].value-2) > 1e-9 || means[2].value != 0 {
		t.Errorf("averages begin %v", means[:3])
	}
}
