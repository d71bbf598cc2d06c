package sim

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/lab/model"
	"sheaf/internal/lab/scenario"
)

var (
	sharingOrders = []string{"fair-share", "gridengine"}
	everyOrder    = []string{"fair-share", "gridengine", "techila", "fifo", "max-min-max", "easy"}
)

// experiment is a run of a scenario.
type experiment struct {
	*Result
	world *model.World
}

func attemptScenario(t *testing.T, text string, o Options) (experiment, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	study, err := scenario.Load(path, scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	c := study.Cases[0]
	world, err := c.World(1)
	if err != nil {
		t.Fatal(err)
	}
	if o.Trace = true; c.Config != nil {
		o = o.Under(c.Config)
	}
	result, err := Run(t.Context(), world, o)
	return experiment{result, world}, err
}

func under(t *testing.T, order, text string) experiment {
	t.Helper()
	e, err := attemptScenario(t, text, Options{Order: order, Replicate: "off"})
	if err != nil {
		t.Fatalf("under %s: %v", order, err)
	}
	return e
}

func (e experiment) user(name string) User {
	return e.Users[slices.IndexFunc(e.Users, func(u User) bool { return u.Name == name })]
}

// of picks the bars of a user's tasks.
func (e experiment) of(user string) []Bar {
	return slices.DeleteFunc(bars(e.Result, Ran), func(b Bar) bool { return e.world.Jobs[b.Job].User != user })
}

// held is the mean number of CPUs that some bars hold over a stretch of time.
func held(bars []Bar, from, to float64) (cpus float64) {
	for _, b := range bars {
		cpus += float64(b.CPUs) * max(min(b.To, to)-max(b.From, from), 0) / (to - from)
	}
	return cpus
}

// peak is the most CPUs that some bars hold at once.
func peak(bars []Bar) (most int) {
	for _, b := range bars {
		most = max(most, int(math.Round(held(bars, b.From, b.From+1e-6))))
	}
	return most
}

func TestSharesHoldUnderSaturation(t *testing.T) {
	const short, long = "length: 'uniform(30, 90)'", "length: 'uniform(10m, 30m)'"
	tasks := func(n int, rest string) string { return fmt.Sprintf("tasks: %d, %s", n, rest) }
	alike := func(n int) [3]string { return [3]string{tasks(n, short), tasks(2*n, short), tasks(4*n, short)} }
	for _, shape := range []struct {
		name, pool string
		jobs       [3]string
	}{
		{"1 slot", "slots: 1", alike(100)},
		{"2 slots", "slots: 2", alike(100)},
		{"7 slots", "count: 7", alike(100)},
		{"100 slots", "count: 25, slots: 4", alike(300)},
		{"1000 slots", "count: 50, slots: 20", alike(1500)},
		{"the least has long tasks", "count: 5, slots: 4", [3]string{tasks(40, long), tasks(1600, short), tasks(3200, short)}},
		{"the most has long tasks", "count: 5, slots: 4", [3]string{tasks(800, short), tasks(1600, short), tasks(160, long)}},
		{"the least has wide tasks", "count: 4, slots: 8", [3]string{tasks(100, short+", cpus: 8"), tasks(1600, short), tasks(3200, short)}},
		{"the most has wide tasks", "count: 4, slots: 8", [3]string{tasks(800, short), tasks(1600, short), tasks(400, short+", cpus: 8")}},
		{"one spans workers", "count: 8, slots: 2", [3]string{tasks(400, short), tasks(100, short+", cpus: 2, nodes: 4"), tasks(1600, short)}},
		{"the least has many jobs", "count: 5, slots: 4", [3]string{"count: 200, " + short, tasks(400, short), tasks(800, short)}},
		{"the most has many jobs", "count: 5, slots: 4", [3]string{tasks(100, short), tasks(200, short), "count: 400, " + short}},
	} {
		for _, order := range sharingOrders {
			t.Run(shape.name+"/"+order, func(t *testing.T) {
				e := under(t, order, fmt.Sprintf(`
config: {users: {a: {shares: 1}, b: {shares: 2}, c: {shares: 4}}}
pool: [{%s}]
jobs: [{user: a, %s}, {user: b, %s}, {user: c, %s}]`, shape.pool, shape.jobs[0], shape.jobs[1], shape.jobs[2]))
				if e.AllWaiting < e.Makespan/2 {
					t.Fatalf("all waited for only %.0f of %.0f s", e.AllWaiting, e.Makespan)
				}
				for i, u := range e.Users {
					part := float64(int(1)<<i) / 7
					within(t, u.Name+"'s part", *u.Got, part, 0.05*part)
				}
				t.Logf("%.2f%% : %.2f%% : %.2f%%, at a utilisation of %.1f%%", 100**e.Users[0].Got, 100**e.Users[1].Got, 100**e.Users[2].Got, 100*e.Utilisation)
			})
		}
	}
}

// Short tasks are sent ahead to busy workers, so that no slot ever comes free.
func TestSharesHoldWhileTasksAreSentAhead(t *testing.T) {
	for _, order := range sharingOrders {
		for i, u := range under(t, order, `
config: {users: {a: {shares: 1}, b: {shares: 2}, c: {shares: 4}}}
latency: 5ms
pool: [{slots: 7}]
jobs:
  - {user: a, tasks: 1500, length: exponential(1)}
  - {user: b, tasks: 3000, length: exponential(1)}
  - {user: c, tasks: 6000, length: exponential(1)}`).Users {
			part := float64(int(1)<<i) / 7
			within(t, "under "+order+", "+u.Name+"'s part", *u.Got, part, 0.05*part)
		}
	}
}

func TestAUserAloneGetsEverything(t *testing.T) {
	for _, order := range everyOrder {
		e := under(t, order, `
config: {users: {small: {shares: 1}, large: {shares: 100}}}
pool: [{count: 4, slots: 4}]
jobs: [{user: small, tasks: 160, length: 60}, {user: large, at: 1h, length: 1}]`)
		near(t, "under "+order+", what it holds", held(e.of("small"), 0, 600), 16)
	}
}

func TestANewcomerGetsTheNextSlotsAndNotAll(t *testing.T) {
	for _, order := range sharingOrders {
		e := under(t, order, `
pool: [{count: 5, slots: 4}]
jobs:
  - {user: heavy, tasks: 3000, length: 'uniform(30, 90)'}
  - {user: new, at: 1h, tasks: 600, length: 'uniform(30, 90)'}`)
		freed := slices.DeleteFunc(e.of("heavy"), func(b Bar) bool { return b.To < 3600 })
		for _, b := range freed[:5] {
			if !slices.ContainsFunc(e.of("new"), func(own Bar) bool { return own.From == b.To }) {
				t.Errorf("under %s, the slot that is free at %.0f s does not go to the newcomer", order, b.To)
			}
		}
		for from := 3600.0; from < 5400; from += 300 {
			if cpus := held(e.of("heavy"), from, from+300); cpus < 2 {
				t.Errorf("under %s, the heavy user holds %.1f of 20 CPUs from %.0f s on", order, cpus, from)
			}
		}
		if got := *e.user("new").Got; got < 0.6 {
			t.Errorf("under %s, the newcomer gets %.2f of the grid, although the other has had it all", order, got)
		}
	}
}

func TestPastUseDecays(t *testing.T) {
	for _, order := range sharingOrders {
		got := func(halfLife string) float64 {
			return *under(t, order, `
config: {half-life: `+halfLife+`}
pool: [{slots: 20}]
jobs:
  - {user: early, tasks: 120, length: 10m}
  - {user: early, at: 11h, tasks: 300, length: 'uniform(30, 90)'}
  - {user: late, at: 11h, tasks: 300, length: 'uniform(30, 90)'}`).user("early").Got
		}
		within(t, "under "+order+", the part after 20 half-lives", got("30m"), 0.5, 0.025)
		if part := got("7d"); part > 0.35 {
			t.Errorf("under %s, a user whose use is still fresh gets %.2f", order, part)
		}
	}
}

func TestTechilaDrawsByPriorityAndSeed(t *testing.T) {
	run := func(favoured string, seed uint64) experiment {
		e, err := attemptScenario(t, `
config: {order: techila, users: {`+favoured+`: {priority: 5}}}
pool: [{slots: 10}]
jobs: [{user: a, tasks: 400, length: 'uniform(30, 90)'}, {user: b, tasks: 400, length: 'uniform(30, 90)'}]`, Options{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
	for _, favoured := range []string{"a", "b"} {
		if got := *run(favoured, 1).user(favoured).Got; got < 0.55 || got > 0.97 {
			t.Errorf("with the higher priority, %s gets %.2f of the grid", favoured, got)
		}
	}
	if first := run("a", 1).Result; !reflect.DeepEqual(first, run("a", 1).Result) || reflect.DeepEqual(first, run("a", 2).Result) {
		t.Error("the draws do not follow the seed")
	}
}

func TestNarrowTasksDoNotStarveAWideOne(t *testing.T) {
	for _, order := range everyOrder {
		for _, shape := range [][2]string{{"slots: 8", "cpus: 8"}, {"count: 4, slots: 2", "cpus: 2, nodes: 4"}} {
			for _, user := range []string{"narrow", "wide"} {
				e := under(t, order, fmt.Sprintf(`
pool: [{%s}]
jobs:
  - {user: narrow, tasks: 400, length: 'uniform(30, 60)', time-limit: 60}
  - {user: %s, at: 5m, length: 60, priority: 1, %s}`, shape[0], user, shape[1]))
				wide := slices.DeleteFunc(bars(e.Result, Ran), func(b Bar) bool { return b.Job == 0 })
				if wait := wide[0].From - 300; wait > 90 {
					t.Errorf("under %s, the task of %s with %s waits %.0f s, behind tasks of up to 60 s", order, user, shape[1], wait)
				}
			}
		}
	}
}

func TestNarrowTasksFillTheGapBeforeAWideOne(t *testing.T) {
	for _, order := range everyOrder {
		for _, shape := range [][2]string{{"slots: 8", "cpus: 8"}, {"count: 4, slots: 2", "cpus: 2, nodes: 4"}} {
			e := under(t, order, fmt.Sprintf(`
pool: [{%s}]
jobs:
  - {user: long, length: 1000, time-limit: 1000}
  - {user: wide, at: 1, length: 60, time-limit: 60, priority: 1, %s}
  - {user: narrow, at: 2, tasks: 400, length: 50, time-limit: 50}`, shape[0], shape[1]))
			near(t, fmt.Sprintf("under %s with %s, the wide task's start", order, shape[1]), e.of("wide")[0].From, 1000)
			near(t, fmt.Sprintf("under %s with %s, the CPUs in the gap", order, shape[1]), held(e.of("narrow"), 2, 950), 7)
		}
	}
}

// The lab has no GPUs, but a resource that the first job is short of blocks it in the same way.
func TestTasksUseTheCoresThatEarlierOnesCannot(t *testing.T) {
	for _, order := range everyOrder {
		for _, nodes := range []int{1, 2} {
			e := under(t, order, fmt.Sprintf(`
pool: [{count: 2, slots: 4, resources: {card: 1}}]
jobs:
  - {user: cards, tasks: 40, length: 100, priority: 1, resources: {card: 1}, nodes: %d}
  - {user: plain, tasks: 300, length: 'uniform(30, 60)'}`, nodes))
			near(t, fmt.Sprintf("under %s on %d nodes, the busy CPUs", order, nodes), held(bars(e.Result, Ran), 100, 1000), 8)
			if cards := held(e.of("cards"), 100, 1000); cards < 1.95 || peak(e.of("cards")) > 2 {
				t.Errorf("under %s on %d nodes, %.2f of 2 cards are used, and at most %d", order, nodes, cards, peak(e.of("cards")))
			}
		}
	}
}

func TestQueuesFillInSequenceAndWithinLimits(t *testing.T) {
	const grid = `
config:
  queues:
    spill: {workers: "fast*", sequence: 2, max-cpus: 6, deny: [guest]}
    first: {workers: "slow*", sequence: 1, max-cpus-per-user: 5}
  users: {capped: {max-cpus: 3}}
pool: [{name: fast, count: 2, slots: 4, speed: 2}, {name: slow, count: 2, slots: 4}]
jobs: `
	for _, order := range everyOrder {
		for jobs, want := range map[string][2]int{
			"{user: a, tasks: 4, length: 60}":                                    {0, 4},
			"{user: a, tasks: 99, length: 60}":                                   {6, 5},
			"{user: a, tasks: 99, length: 60, queue: spill}":                     {6, 0},
			"{user: guest, tasks: 99, length: 60}":                               {0, 5},
			"{user: capped, tasks: 99, length: 60}":                              {0, 3},
			"{user: a, tasks: 99, length: 60}, {user: b, tasks: 99, length: 60}": {6, 8},
		} {
			var on [2][]Bar
			for _, b := range bars(under(t, order, grid+"["+jobs+"]").Result, Ran) {
				on[b.Machine/2] = append(on[b.Machine/2], b)
			}
			if got := [2]int{peak(on[0]), peak(on[1])}; got != want {
				t.Errorf("under %s, %s hold %v CPUs of the fast and the slow workers, want %v", order, jobs, got, want)
			}
		}
	}
}

func TestLicencesAreSharedAcrossTheGrid(t *testing.T) {
	for _, order := range everyOrder {
		e := under(t, order, `
config: {resources: {solver: 3}}
pool: [{count: 4, slots: 2}]
jobs:
  - {user: a, tasks: 60, length: 60, resources: {solver: 1}}
  - {user: b, tasks: 60, length: 60, resources: {solver: 1}}
  - {user: c, tasks: 300, length: 60}`)
		licensed := append(e.of("a"), e.of("b")...)
		if peak(licensed) != 3 {
			t.Errorf("under %s, %d of 3 licences are used at once", order, peak(licensed))
		}
		near(t, "under "+order+", the busy CPUs", held(bars(e.Result, Ran), 0, 1800), 8)
	}
}

func TestWhatCouldNeverRunIsRefused(t *testing.T) {
	const grid = `
config:
  resources: {solver: 1}
  queues: {main: {workers: [w-1, w-2], deny: [guest], time-limit: 1h}, none: {workers: "x*", on-request: true}}
pool: [{name: w, count: 3}]
jobs:
  - {length: 1, `
	for keys, want := range map[string]string{
		"user: guest":            "is refused: no queue takes the job: main does not admit guest",
		"time-limit: 2h":         "is refused: no queue takes the job: main takes only tasks with a --time-limit of up to 1h",
		"queue: long":            `is refused: there is no queue named "long"`,
		"resources: {solver: 2}": "is refused: a task needs 2 of solver, and the grid has 1",
		"resources: {card: 1}":   "needs 1 of card for a task, and no machine",
		"queue: none":            "has no machine that could run it in its queues, [none]",
		"nodes: 4":               "needs 4 machines for a task, and the pool has 3",
		"nodes: 3":               "needs 3 machines in one queue",
	} {
		if _, err := attemptScenario(t, grid+keys+"}", Options{}); err == nil || !strings.Contains(err.Error(), "s.yaml line 7: the job "+want) {
			t.Errorf("with %s: got %v, want %s", keys, err, want)
		}
	}
}

func TestSharesHoldUnderALimit(t *testing.T) {
	for _, c := range [][2]string{
		{"queues: {q: {max-cpus: 7}}", "cpus: 1"}, {"queues: {q: {max-cpus: 15}}", "cpus: 2"}, {"resources: {licence: 7}", "resources: {licence: 1}"},
	} {
		for _, order := range sharingOrders {
			for i, u := range under(t, order, fmt.Sprintf(`
config: {users: {a: {shares: 1}, b: {shares: 2}, c: {shares: 4}}, %s}
pool: [{count: 10, slots: 4}]
jobs:
  - {user: a, tasks: 200, length: 'uniform(30, 90)', %[2]s}
  - {user: b, tasks: 400, length: 'uniform(30, 90)', %[2]s}
  - {user: c, tasks: 800, length: 'uniform(30, 90)', %[2]s}`, c[0], c[1])).Users {
				part := float64(int(1)<<i) / 7
				within(t, c[0]+" under "+order+", "+u.Name+"'s part", *u.Got, part, 0.05*part)
			}
		}
	}
}
