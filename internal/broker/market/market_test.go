package market

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// world is a market with a clock, and with providers that report whenever they are asked to.
type world struct {
	*Market
	t       *testing.T
	now     time.Time
	reports map[string]Report
}

func newWorld(t *testing.T, maxCost *float64) *world {
	now := time.Unix(1e9, 0)
	return &world{New(now, Tables{}, maxCost), t, now, map[string]Report{}}
}

func gridOf(name string) string { return fmt.Sprintf("%064x", name) }

func cpus(n, free int) []Machines {
	return []Machines{{Count: 1, CPUs: n, Memory: 8 << 30, Free: free}}
}

// provide starts a provider, by default with eight idle CPUs.
func (w *world) provide(name string, r Report) {
	w.t.Helper()
	if r.Grid = gridOf(name); r.Machines == nil {
		r.Machines = cpus(8, 8)
	}
	w.reports[name] = r
	if err := errors.Join(r.Validate(), w.Publish(w.now, name, r)); err != nil {
		w.t.Fatal(err)
	}
	w.Advance(w.now)
}

func (w *world) load(name string, machines []Machines) {
	r := w.reports[name]
	r.Machines = machines
	w.provide(name, r)
}

func (w *world) kill(name string) {
	delete(w.reports, name)
	w.Drop(name, "it has disconnected")
	w.Advance(w.now)
}

// settle has providers report for as long as the market asks them to.
func (w *world) settle() {
	w.Advance(w.now)
	for again := true; again; {
		again = false
		for name, r := range w.reports {
			if _, outdated := w.Demand(name); outdated {
				w.provide(name, r)
				again = true
			}
		}
	}
}

// pass lets time go by, in which providers and the applications of some keys stay in touch.
func (w *world) pass(d time.Duration, keys ...string) {
	for range d / time.Second {
		w.now = w.now.Add(time.Second)
		for _, key := range keys {
			_ = w.Apply(w.now, "ann", key, Application{})
		}
		for name, r := range w.reports {
			w.provide(name, r)
		}
		w.Advance(w.now)
	}
}

// apply fills in what an application leaves out: one task of an hour, and a login at every provider.
func (w *world) apply(key string, a Application) string {
	w.t.Helper()
	if a.Type == "" {
		a.Type = key
	}
	if a.Tasks = max(a.Tasks, 1); a.Duration == 0 {
		a.Duration = 3600
	}
	if a.Grids == nil {
		for name := range w.providers {
			a.Grids = append(a.Grids, gridOf(name))
		}
	}
	if err := errors.Join(a.Validate(), w.Apply(w.now, "ann", key, a)); err != nil {
		return err.Error()
	}
	w.settle()
	return w.outcome(key)
}

func (w *world) outcome(key string) string {
	s, err := w.Standing(w.now, "ann", key)
	if err != nil {
		return err.Error()
	} else if s.Offer != nil {
		return s.Offer.Provider + ": " + s.Offer.Reason
	}
	return strings.Join(append([]string{"waits for " + strings.Join(s.For, " ")}, s.Hints...), "; ")
}

// once is apply for a job that is over at once.
func (w *world) once(a Application) string {
	defer w.Close("ann", "once", false)
	return w.apply("once", a)
}

func (w *world) expect(got string, phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			w.t.Errorf("%q lacks %q", got, phrase)
		}
	}
}

func TestTiesGoByFailureRateThenBandwidth(t *testing.T) {
	for want, rivals := range map[string][2]Report{
		"b: it has the lowest failure rate": {{FailureRate: 0.1, Bandwidth: 900}, {FailureRate: 0.05, Bandwidth: 1, Price: 9}},
		"b: it has the highest bandwidth":   {{FailureRate: 0.049, Bandwidth: 1}, {FailureRate: 0.051, Bandwidth: 2, Price: 9}},
		"b: it is the cheapest":             {{Price: 2}, {Price: 1}},
		"a: it is the first":                {},
		"b: no other has room":              {{Machines: cpus(8, 0)}, {FailureRate: 1}},
	} {
		w := newWorld(t, nil)
		w.provide("a", rivals[0])
		w.provide("b", rivals[1])
		w.expect(w.apply("x", Application{}), want)
	}
}

func TestATypeKeepsItsProviderWhileThatLivesAndFits(t *testing.T) {
	w, blast := newWorld(t, nil), Application{Type: "blast"}
	w.provide("old", Report{FailureRate: 0.5})
	w.expect(w.once(blast), "old: no other suits")
	w.provide("new", Report{Machines: cpus(16, 16)})
	w.expect(w.once(blast), "old: it was chosen for blast before")
	w.expect(w.once(Application{Type: "other"}), "new: it has the lowest")

	// Neither a busy hour nor one user's logins change what is remembered.
	w.load("old", cpus(8, 0))
	w.expect(w.once(blast), "new: no other has room")
	w.load("old", cpus(8, 8))
	w.expect(w.once(Application{Type: "blast", Grids: []string{gridOf("new")}}), "new: no other suits")
	w.expect(w.once(blast), "old: it was chosen")

	w.expect(w.once(Application{Type: "blast", Needs: Needs{CPUs: 12}}), "new: no other suits")
	w.expect(w.once(Application{Type: "blast", Needs: Needs{CPUs: 1}}), "new: it was chosen")
	w.kill("new")
	w.expect(w.once(blast), "old: no other suits")
	if got := w.Types()[0]; got.Provider != "old" || got.Matches != 8 || got.Searches != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestATypeHasTheNeedsThatWereLastStated(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("plain", Report{Bandwidth: 9})
	w.provide("gpu", Report{Machines: []Machines{{Count: 1, CPUs: 4, GPUs: 1, Free: 4}}})
	w.expect(w.once(Application{Type: "train", Needs: Needs{GPUs: 0.5}}), "gpu:")
	w.kill("gpu")
	w.expect(w.once(Application{Type: "train"}), "gpu: it is lost", "plain: it has no worker with 1 CPU, 0.5 GPU, which this type needed before")
	if _, err := w.Forget("train"); err != nil {
		t.Fatal(err)
	}
	w.expect(w.once(Application{Type: "train"}), "plain: no other suits")
}

func TestATaskThatSpansWorkersNeedsThatMany(t *testing.T) {
	w, wide := newWorld(t, nil), Application{Needs: Needs{CPUs: 2, Nodes: 2}}
	w.provide("a", Report{})
	w.expect(w.apply("x", wide), "a: it cannot give 2 CPUs on each of 2 workers")
	w.load("a", slices.Concat(cpus(8, 8), cpus(2, 1)))
	w.expect(w.apply("x", wide), "waits for a")
	w.load("a", slices.Concat(cpus(8, 8), cpus(2, 2)))
	w.expect(w.outcome("x"), "a: no other suits")
}

func TestCostPolicy(t *testing.T) {
	w := newWorld(t, new(10.0))
	w.provide("cheap", Report{Price: 0.1, FailureRate: 0.5})
	w.provide("dear", Report{Price: 2})
	hours := func(kind string, n float64, limit *float64) string {
		return w.once(Application{Type: kind, Duration: n * 3600 / 2, Needs: Needs{CPUs: 2}, MaxCost: limit})
	}
	w.expect(hours("a", 5, nil), "dear: it has the lowest")
	w.expect(hours("a", 6, nil), "cheap: no other suits")
	w.expect(hours("b", 3, new(0.3)), "cheap: no other suits")
	w.expect(hours("c", 3, new(0.0)), "cheap: it would cost 0.3 (3 h of CPU at 0.1), which is over your --max-cost of 0")
	w.expect(hours("d", 101, new(1000.0)), "cheap: it would cost 10.1 (101 h of CPU at 0.1), and the broker accepts up to 10")
	if len(w.Queue()) != 0 || len(w.Types()) != 2 {
		t.Errorf("what was refused has left traces: %+v, %+v", w.Queue(), w.Types())
	}
}

func TestOnlyProvidersThatAdmitTheUserAreOffered(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("theirs", Report{Contact: "root@theirs"})
	w.provide("mine", Report{Machines: cpus(2, 0)})
	mine := []string{gridOf("mine")}
	w.expect(w.apply("x", Application{Grids: mine}), "waits for mine; theirs has room, but you have no login there: ask root@theirs")
	w.expect(w.apply("y", Application{Grids: mine, Needs: Needs{CPUs: 4}}), "theirs: it would fit, but you have no login there: ask root@theirs")
	w.expect(w.apply("z", Application{Tried: []string{gridOf("theirs")}}), "waits for mine")
}

func TestOneGridIsOneProvider(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{})
	w.expect(fmt.Sprint(w.Publish(w.now, "b", Report{Grid: gridOf("a")})), "already the provider a")
	w.expect(fmt.Sprint(w.Publish(w.now, "a", Report{Grid: gridOf("b")})), "another grid is the provider a")
	w.Withdraw("a", gridOf("b"))
	w.expect(w.Providers()[0].State, "ready")
	w.Withdraw("a", gridOf("a"))
	if err := w.Publish(w.now, "b", Report{Grid: gridOf("a")}); err != nil {
		t.Error(err)
	}
}

func TestASilentProviderIsDroppedAndLaterForgotten(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{})
	delete(w.reports, "a")
	w.pass(Lease - time.Second)
	w.expect(w.Providers()[0].State, "ready")
	w.pass(time.Second)
	w.expect(w.apply("x", Application{}), "a: it is lost, since it has fallen silent")
	w.Advance(w.now.Add(keepLost))
	w.expect(w.apply("x", Application{}), "no providers yet")
}

func TestTheTablesOutlastARestart(t *testing.T) {
	w := newWorld(t, nil)
	w.provide("a", Report{FailureRate: 0.5})
	w.once(Application{Type: "blast", Needs: Needs{CPUs: 2}})
	w.provide("b", Report{})
	tables, _ := w.Unsaved()
	w.load("a", cpus(8, 7))
	if _, changed := w.Unsaved(); changed {
		t.Error("a change of load alone is to be saved")
	}

	reports := w.reports
	w.Market, w.reports = New(w.now, tables, nil), map[string]Report{}
	w.expect(w.apply("x", Application{Type: "blast"}), "waits for a b")
	w.provide("b", reports["b"])
	w.provide("a", reports["a"])
	w.expect(w.outcome("x"), "a: it was chosen for blast before")
}

func TestBadInputIsRefused(t *testing.T) {
	good := Application{Type: "x", Tasks: 1, Duration: 1}
	for want, spoil := range map[string]func(*Application){
		"cannot name a type": func(a *Application) { a.Type = "rm -rf /" },
		"from 0 to":          func(a *Application) { a.Needs.CPUs = -1 },
		"tasks":              func(a *Application) { a.Tasks = 0 },
		"duration":           func(a *Application) { a.Duration = 0 },
		"cost limit":         func(a *Application) { a.MaxCost = new(-1.0) },
		"hexadecimal":        func(a *Application) { a.Tried = []string{"text"} },
	} {
		a := good
		spoil(&a)
		newWorld(t, nil).expect(fmt.Sprint(a.Validate()), want)
	}
	for want, r := range map[string]Report{
		"contact has 201": {Contact: strings.Repeat("x", 201)},
		"one line":        {Contact: "x\n  other: ask me"},
		"out of range":    {FailureRate: 2},
		"such machines":   {Machines: cpus(2, 3)},
		"256 kinds":       {Machines: make([]Machines, 257)},
	} {
		r.Grid = gridOf("a")
		newWorld(t, nil).expect(fmt.Sprint(r.Validate()), want)
	}
}
