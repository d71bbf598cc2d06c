package market

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// enqueue applies with some durations, each of which is also its key.
func (w *world) enqueue(at string, durations ...int) {
	w.t.Helper()
	for _, d := range durations {
		w.expect(w.apply(strconv.Itoa(d), Application{Duration: float64(d), Grids: []string{gridOf(at)}}), "waits for "+at)
	}
}

// turn frees a provider's one CPU, and returns the duration of the application that then fills it.
func (w *world) turn(at string) float64 {
	w.t.Helper()
	w.load(at, cpus(1, 1))
	if len(w.offered) != 1 {
		w.t.Fatalf("one CPU was offered to %d applications", len(w.offered))
	}
	e := w.offered[0]
	w.Close(e.user, e.key, true)
	w.load(at, cpus(1, 0))
	w.settle()
	return e.Duration
}

func (w *world) turns(at string, want ...float64) {
	w.t.Helper()
	var got []float64
	for range want {
		got = append(got, w.turn(at))
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("served %v, want %v", got, want)
	}
}

func TestTheQueueHasThePapersOrder(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{Machines: cpus(1, 0)})
	w.enqueue("a", 10, 29, 3, 7, 12)
	var clock, waits float64
	for i, row := range w.Queue() {
		served := w.turn("a")
		if want := []float64{3, 29, 7, 12, 10}[i]; served != want || row.Duration != want {
			t.Errorf("place %d: listed %v, served %v, want %v", i+1, row.Duration, served, want)
		}
		waits, clock = waits+clock, clock+served
	}
	if waits/5 != 25 {
		t.Errorf("the mean wait is %v, want 25", waits/5)
	}
}

func TestLaterArrivalsFormTheNextRound(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{Machines: cpus(1, 0)})
	w.enqueue("a", 10, 29, 3, 7, 12)
	w.turns("a", 3)
	w.enqueue("a", 1, 90, 100)
	if q := w.Queue(); !q[3].Fixed || q[4].Fixed {
		t.Errorf("the round does not end after four: %+v", q)
	}
	w.turns("a", 29, 7, 12, 10, 100, 1, 90)
}

func TestWorkElsewhereNeitherWaitsNorBreaksTheRound(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("busy", Report{Machines: cpus(1, 0)})
	w.provide("idle", Report{})
	for _, d := range []int{10, 29, 3, 7, 12} {
		w.enqueue("busy", d)
		w.expect(w.once(Application{Grids: []string{gridOf("idle")}}), "idle:")
	}
	w.turns("busy", 3, 29, 7, 12, 10)
}

func TestSmallApplicationsDoNotStarveALargeOne(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{Machines: slices.Concat(cpus(8, 4), cpus(1, 1))})
	w.expect(w.apply("large", Application{Needs: Needs{CPUs: 8}}), "waits")
	w.expect(w.apply("first", Application{}), "a: no other suits") // on the machine that is too small for it
	w.Close("ann", "first", true)
	w.load("a", slices.Concat(cpus(8, 7), cpus(1, 0)))
	for i := range 3 {
		w.expect(w.apply(fmt.Sprint("small", i), Application{Duration: float64(1 + 9000*i)}), "waits")
	}
	w.load("a", slices.Concat(cpus(8, 8), cpus(1, 0)))
	w.expect(w.outcome("large"), "a: ")
}

func TestAnOfferKeepsItsRoomUntilAReportShowsItsJob(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{})
	w.expect(w.apply("wide", Application{Tasks: 1000}), "a: ")
	w.expect(w.apply("next", Application{}), "waits")
	w.Close("ann", "wide", true)
	w.load("a", cpus(8, 8)) // measured, for all that the broker knows, before the submission
	w.expect(w.outcome("next"), "waits")
	w.load("a", cpus(8, 8))
	w.expect(w.outcome("next"), "a: ")
}

func TestWhoeverVanishesFreesTheirPlace(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{Machines: cpus(1, 1)})
	w.expect(w.apply("offered", Application{}), "a: ")
	w.enqueue("a", 1, 2)
	w.pass(holdFor-time.Second, "2")
	if q := w.Queue(); len(q) != 1 || q[0].Duration != 2 {
		t.Errorf("the queue is %+v", q)
	}
	w.pass(time.Second, "2")
	w.expect(w.outcome("2"), "a: ")
}

func TestAProviderThatSeemsFullIsAskedAgain(t *testing.T) {
	for want, answers := range map[string]bool{"best: it has the highest": true, "other: no other has room": false} {
		w := newWorld(t, nil)
		w.provide("best", Report{Bandwidth: 9, Machines: cpus(1, 0)})
		w.provide("other", Report{})
		if w.reports["best"] = (Report{Bandwidth: 9}); !answers {
			delete(w.reports, "best")
			w.expect(w.apply("x", Application{}), "waits")
			w.pass(doubtFor, "x")
		}
		w.expect(w.apply("x", Application{}), want)
	}
}

func TestTheQueueOutlastsAProvidersRestartButNotItsDeath(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{Machines: cpus(1, 0)})
	w.enqueue("a", 1, 2)
	w.kill("a")
	w.pass(patience-time.Second, "1", "2")
	w.reports["a"] = Report{}
	w.turns("a", 2)
	w.kill("a")
	w.pass(patience, "1")
	w.expect(w.outcome("1"), "no provider can take", "a: it is lost")
}

func TestLimits(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{})
	for i := range maxTypes + 1 {
		w.now = w.now.Add(time.Millisecond)
		w.once(Application{Type: fmt.Sprint("t", i)})
	}
	if types := w.Types(); len(types) != maxTypes || types[0].Name != "t1" {
		t.Errorf("%d types are kept, from %s", len(types), types[0].Name)
	}
	a := Application{Type: "x", Tasks: 1, Duration: 1, Grids: []string{gridOf("a")}}
	for user := range maxQueue/maxPerUser + 1 {
		for i := range maxPerUser + 1 {
			err := w.Apply(w.now, fmt.Sprint(user), fmt.Sprint(i), a)
			if full := i == maxPerUser || user == maxQueue/maxPerUser; errors.Is(err, ErrFull) != full {
				t.Fatalf("application %d of user %d: %v", i, user, err)
			}
		}
	}
}

// Whatever happens, an offer is of a live provider that fits, admits the user and is within the limit,
// and once providers are idle nobody is left waiting.
func TestOffersAreSoundAndTheQueueDrains(t *testing.T) {
	names := []string{"a", "b", "c"}
	rapid.Check(t, func(r *rapid.T) {
		w, judged := newWorld(t, nil), map[*entry]bool{}
		name, number := rapid.SampledFrom(names), rapid.IntRange(1, 4)
		for step := range 40 {
			switch rapid.IntRange(0, 5).Draw(r, "event") {
			case 0, 1:
				n := number.Draw(r, "cpus")
				w.provide(name.Draw(r, "provider"), Report{Price: float64(n), Machines: cpus(n, rapid.IntRange(0, n).Draw(r, "free"))})
			case 2:
				w.kill(name.Draw(r, "dead"))
			case 3:
				w.Close("ann", strconv.Itoa(rapid.IntRange(0, step).Draw(r, "closed")), false)
			default:
				w.apply(strconv.Itoa(step), Application{
					Type: name.Draw(r, "type"), Needs: Needs{CPUs: number.Draw(r, "needs")}, MaxCost: new(float64(4 * number.Draw(r, "limit"))),
					Grids: []string{gridOf(name.Draw(r, "login")), gridOf(name.Draw(r, "login"))},
				})
			}
			w.settle()
			for _, e := range w.offered {
				p, alive := w.reports[e.offer.Provider]
				if !judged[e] && (!alive || p.Machines[0].Free < e.Needs.CPUs || !slices.Contains(e.Grids, p.Grid) || p.Price*float64(e.Needs.CPUs) > *e.MaxCost) {
					r.Fatalf("%+v was offered %+v", e.Application, p)
				}
				judged[e] = true
			}
		}
		for _, name := range names {
			w.provide(name, Report{Machines: cpus(400, 400)})
		}
		if w.settle(); len(w.Queue()) > 0 {
			r.Fatalf("left waiting: %+v", w.Queue())
		}
	})
}

// BenchmarkReport is one change of load, with as many providers and applications as there may be.
func BenchmarkReport(b *testing.B) {
	now := time.Unix(1e9, 0)
	m, a := New(now, Tables{}, nil), Application{Type: "x", Tasks: 1, Needs: Needs{CPUs: 2}}
	for i := range maxProviders {
		name := strconv.Itoa(i)
		a.Grids = append(a.Grids, gridOf(name))
		_ = m.Publish(now, name, Report{Grid: gridOf(name), Price: 0.1, Machines: slices.Concat(cpus(8, 0), cpus(4, 0))})
	}
	for i := range maxQueue {
		a.Duration = float64(i + 1)
		_ = m.Apply(now, strconv.Itoa(i), "k", a)
	}
	for i := 0; b.Loop(); i++ {
		_ = m.Publish(now, "0", Report{Grid: gridOf("0"), Machines: cpus(8, i%2)})
		m.Advance(now)
	}
}
