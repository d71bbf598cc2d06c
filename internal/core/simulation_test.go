package core

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/codec"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
	"sheaf/policy"
)

// TestSimulation drives the core and real worker state machines through faults,
// checks every invariant after every event, then heals everything and demands
// completion. SHEAF_SEED repeats one seed.
func TestSimulation(t *testing.T) {
	first, count := 0, 1000
	if os.Getenv("SHEAF_LONG") != "" {
		count = 50_000
	} else if testing.Short() {
		count = 50
	}
	if seed, err := strconv.Atoi(os.Getenv("SHEAF_SEED")); err == nil {
		first, count = seed, 1
	}
	seen := map[string]int{}
	for seed := first; seed < first+count; seed++ {
		if err := newWorld(uint64(seed), seen).run(); err != nil {
			t.Fatalf("SHEAF_SEED=%d: %v", seed, err)
		}
	}
	t.Log(seen)
	for _, what := range []string{
		"server crash", "checkpoint", "lost", "evicted", "returned", "resumed", "killed", "duplicate", "dropped",
		"stale result", "recovered", "prefetched", "stopped", "exactly once",
		"copy", "copy won", "gave way", "snapshot", "migrated", "continued", "suspended", "drained", "quarantined", "free try",
		"reserved", "planned", "ranked", "stranded", "informed again", "advised", "stale advice", "arranged",
		"forecast", "switched", "high queue", "overdue", "predicted", "explained",
		"from a peer", "bad peer", "fetched ahead", "stopped while fetching",
		"after success", "after each", "after end", "batch", "split", "copied batch", "one of a batch failed", "called",
		"reconfigured", "gang", "breach", "queued", "shared GPU", "on a pilot", "out of time", "out of work", "removed",
	} {
		if count >= 1000 && seen[what] < 10 {
			t.Errorf("%q happened %d times: the simulation no longer covers it", what, seen[what])
		}
	}
}

// TestSimulationRepeats also shows that asking about jobs changes no decision.
func TestSimulationRepeats(t *testing.T) {
	for seed := range uint64(40) {
		a, b := newWorld(seed, map[string]int{}), newWorld(seed, map[string]int{})
		b.curious = nil
		if err := cmp.Or(a.run(), b.run()); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(a.journal, b.journal, bytes.Equal) {
			t.Fatalf("seed %d gave two journals", seed)
		}
	}
}

const (
	faultsEnd = 60 * time.Second
	giveUpAt  = 2 * time.Hour
)

type taskID struct {
	job  int64
	task uint32
}

type timer struct {
	at time.Duration
	do func()
}

// world is a server, its disk, a network and some machines, in simulated time.
type world struct {
	// Separate streams, so that a change to one part leaves the others' choices.
	plan, net, work, tune *rand.Rand
	// curious decides when users ask about their jobs. They never do if it is nil.
	curious *rand.Rand
	seen    map[string]int
	now     time.Duration
	timers  []timer
	err     error
	// gentle worlds lose no worker, so every task must run exactly once.
	gentle bool
	// wayward worlds have policies that may leave slots idle, and order jobs anyhow.
	wayward bool

	config     Config
	hints      map[string]Hints // by the job's command
	core       *Core            // nil while the server is down
	booted     time.Duration
	wallShift  int64
	journal    [][]byte
	checkpoint []byte
	cut        int // journal entries that the checkpoint covers
	hurried    int // rounds in a row that asked for another at once
	dieAt      int // 1: in the next round before its write; 2: after it

	machines  []*machine
	journaled map[wire.AttemptID]*Assigned
	accepted  map[taskID]bool
	starts    map[taskID]int
	assigned  map[taskID]int
	acked     map[int64]*spec.Job
	meddled   map[int64]bool // cancelled or retried
	records   uint64
	// best is the most work behind any snapshot of a task that the server accepted, and
	// blobs are those that it has.
	best  map[taskID]time.Duration
	blobs map[string]time.Duration

	data, flow, share *rand.Rand
	limited           bool
	datasets          map[string]dataset
	specs             map[int64]*spec.Job
}

func newWorld(seed uint64, seen map[string]int) *world {
	w := &world{
		plan: rand.New(rand.NewPCG(seed, 1)), net: rand.New(rand.NewPCG(seed, 2)), work: rand.New(rand.NewPCG(seed, 3)),
		tune: rand.New(rand.NewPCG(seed, 5)), curious: rand.New(rand.NewPCG(seed, 6)),
		seen: seen, gentle: seed%4 == 0, journaled: map[wire.AttemptID]*Assigned{}, accepted: map[taskID]bool{},
		starts: map[taskID]int{}, assigned: map[taskID]int{}, acked: map[int64]*spec.Job{}, meddled: map[int64]bool{},
		best: map[taskID]time.Duration{}, blobs: map[string]time.Duration{},
		data: rand.New(rand.NewPCG(seed, 7)), flow: rand.New(rand.NewPCG(seed, 8)), share: rand.New(rand.NewPCG(seed, 9)), datasets: map[string]dataset{}, specs: map[int64]*spec.Job{},
	}
	w.config, w.hints = w.inventConfig(), map[string]Hints{}
	w.config.Layout = w.inventLayout()
	if seed%5 == 1 {
		w.checkpoint = codec.Marshal(w.inventPast())
	}
	w.boot()
	for i := range 1 + w.plan.IntN(4) {
		m := &machine{world: w, name: fmt.Sprint("w", i), spool: map[wire.AttemptID]wire.Result{}, saved: map[wire.AttemptID]*process{}}
		m.slowness, m.reaction = pick(w.plan, time.Duration(1), 1, 1, 8), pick(w.plan, state.Migrate, state.Suspend, state.Background)
		m.capacity = policy.Resources{CPUs: 1 + w.plan.IntN(4), Memory: 4, GPUs: w.plan.IntN(2)}
		if i == 0 { // so that every job fits somewhere
			m.capacity = policy.Resources{CPUs: 4, Memory: 8, GPUs: 2}
		} else if w.data.IntN(2) == 0 {
			m.room = &spec.Bulk{Cache: 400 << 20, Disk: 1 << 40}
		}
		m.pieces = map[spec.Content]uint64{}
		w.machines = append(w.machines, m)
		w.after(between(w.plan, 0, 2*time.Second), m.boot)
	}
	for i := range 1 + w.plan.IntN(4) {
		job := w.inventJob()
		w.after(between(w.plan, 0, faultsEnd/2), func() {
			w.inventDependencies(job)
			w.submit(job, fmt.Sprint(i))
		})
	}
	if seed%3 == 1 && !w.gentle { // after the jobs, which must fit the other machines
		w.inventPilots(seed)
	}
	if seed%5 == 2 {
		w.after(between(w.share, 0, faultsEnd), w.reconfigure)
	}
	for range w.plan.IntN(6) {
		w.after(between(w.plan, 0, faultsEnd), w.meddle)
	}
	for range w.plan.IntN(20) {
		w.after(between(w.plan, 0, faultsEnd*2/3), w.fault)
	}
	w.tick()
	return w
}

func between(r *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(r.Int64N(int64(high-low)))
}

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func (w *world) fail(format string, args ...any) {
	w.err = cmp.Or(w.err, fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...)))
}

func (w *world) after(d time.Duration, do func()) {
	i, _ := slices.BinarySearchFunc(w.timers, w.now+d+1, func(t timer, at time.Duration) int { return cmp.Compare(t.at, at) })
	w.timers = slices.Insert(w.timers, i, timer{w.now + d, do})
}

func (w *world) run() (err error) {
	defer func() { // so that a panic names its seed
		if r := recover(); r != nil {
			err = fmt.Errorf("%v\n%s", r, debug.Stack())
		}
	}()
	for healed := false; w.err == nil; {
		next := w.timers[0]
		w.timers, w.now = w.timers[1:], next.at
		next.do()
		if w.now <= faultsEnd || w.core == nil {
			continue
		}
		if w.dieAt = 0; !healed {
			healed = true
			for _, m := range w.machines {
				w.round(func() { _ = w.core.Drain(m.name, 0) })
			}
			for id := range w.core.lastJob {
				w.round(func() { _, _ = w.core.Change(Change{Job: id + 1, Action: Release}) })
			}
		}
		if len(w.core.queue) == 0 && !slices.ContainsFunc(w.machines, (*machine).busy) {
			w.finalChecks()
			break
		}
		if w.now > giveUpAt {
			why, _ := w.core.Why(w.core.queue[0].ID)
			w.fail("the work never finished: %+v", why)
		}
	}
	return w.err
}

func (w *world) finalChecks() {
	w.checkReplay()
	for id, job := range w.acked {
		view, err := w.core.Job(id)
		if err != nil || !view.Status.Final() {
			w.fail("the acknowledged job %d is lost or unfinished: %+v, %v", id, view, err)
			return
		}
		w.seen["copy won"] += view.Copies.Won
		for task := range view.Spec.Sources.Count() {
			t := taskID{id, task}
			if w.accepted[t] != w.core.job(id).Succeeded.Contains(task) {
				w.fail("task %v: its state and its records disagree", t)
			}
			if w.gentle && !w.meddled[id] && job.Name == "sound" && !w.core.job(id).Stranded.Contains(task) && (w.starts[t] != 1 || !w.accepted[t]) {
				w.fail("task %v ran %d times although no worker was lost", t, w.starts[t])
			}
			if job.OnLost == spec.Fail && !w.meddled[id] && w.starts[t] > job.Retries+1 && (job.Batch == nil || job.Retries == 0) {
				w.fail("task %v ran %d times under on-lost=fail", t, w.starts[t])
			}
		}
		if w.gentle && !w.meddled[id] && job.Name == "sound" {
			w.seen["exactly once"]++
		}
	}
}

func (w *world) inventJob() *spec.Job {
	r := w.plan
	job := testJob(1 + r.Int64N(40))
	job.Name = pick(r, "sound", "sound", "flaky")
	job.Run.Needs = pick(r, policy.Resources{CPUs: 1}, policy.Resources{CPUs: 1}, policy.Resources{CPUs: 1, Memory: 3},
		policy.Resources{CPUs: 1, GPUs: 1}, policy.Resources{CPUs: 3})
	// The simulated process reads its typical duration from here.
	job.Run.TimeLimit = pick(r, 5*time.Millisecond, 200*time.Millisecond, 1500*time.Millisecond, 1500*time.Millisecond, 8*time.Second)
	job.Priority, job.Retries = r.IntN(3), r.IntN(3)
	job.MaxRunning, job.MaxFailures = pick(r, 0, 0, 0, 1, 5), pick(r, 0, 0, 2)
	job.OnLost, job.Policy = pick(r, spec.Rerun, spec.Rerun, spec.Rerun, spec.Wait, spec.Fail), pick(r, "auto", pick(r, policy.Builtin()...).Name)
	if !w.gentle && job.OnLost == spec.Rerun && r.IntN(3) > 0 {
		job.Repeatable, job.Policy = true, pick(r, job.Policy, job.Policy, "replica")
	}
	if job.Run.Once = job.OnLost == spec.Fail; r.IntN(2) == 0 {
		job.Run.Snapshot = &spec.Snapshot{Every: job.Run.TimeLimit / 3}
	}
	job.Require, job.Prefer = pick(r, nil, nil, nil, []string{"cpus >= 2"}), pick(r, nil, nil, []string{`name == "w1"`})
	w.describe(job)
	w.declare(job)
	w.inventInputs(job)
	w.inventBatches(job)
	w.inventSharing(job)
	return job
}

// submit behaves as the client does: it repeats the request until it is answered.
func (w *world) submit(job *spec.Job, key string) {
	var id int64
	if !w.round(func() {
		id, _ = w.core.Submit(job, key, nil)
		w.inform(id, job)
	}) {
		w.after(time.Second, func() { w.submit(job, key) })
		return
	}
	if w.acked[id] = job; id == 0 || int(id) > 4 {
		w.fail("the submission got the id %d", id)
	} else if job.Run.Resident {
		w.call(id, 1)
	}
}

func (w *world) meddle() {
	change := Change{Job: 1 + w.plan.Int64N(3), Action: pick(w.plan, Cancel, Hold, Suspend, Release, Retry), Cancelled: w.plan.IntN(2) == 0}
	if low := w.plan.Uint64N(30); w.plan.IntN(2) == 0 {
		change.Tasks = roaring.Flip(roaring.New(), low, low+10)
	}
	w.meddled[change.Job] = w.meddled[change.Job] || change.Action == Cancel || change.Action == Retry
	w.round(func() { _, _ = w.core.Change(change) })
	id, priority, limit, unlink := 1+w.plan.Int64N(3), w.plan.IntN(3), pick(w.plan, 0, 5), w.plan.IntN(2) == 0
	w.round(func() {
		if was := w.core.Spec(id); was != nil {
			job := *was
			// A limit that fell would be below what runs already.
			if job.Priority = priority; job.MaxRunning > 0 {
				job.MaxRunning += limit
			}
			if unlink && w.meddled[id] {
				job.After = nil
			}
			_ = w.core.Alter(id, &job)
		}
	})
}

func (w *world) fault() {
	m, span := pick(w.plan, w.machines...), between(w.plan, time.Second, 20*time.Second)
	kind := w.plan.IntN(13)
	if w.gentle {
		kind = 5 + kind%3
	}
	switch kind {
	case 0, 1:
		m.crash(span)
	case 2:
		m.leave()
	case 3:
		m.cutUntil = w.now + span
	case 4:
		m.frozenUntil = w.now + span
	case 5:
		w.dieAt = 1 + w.plan.IntN(2)
	case 6:
		w.wallShift += pick(w.plan, int64(-1), 1) * (30 * 24 * time.Hour).Microseconds()
	case 8, 9:
		m.ownerUntil = w.now + span
	case 10:
		drain := pick(w.plan, DrainGently, DrainNow)
		w.round(func() { _ = w.core.Drain(m.name, drain) })
		w.after(span, func() { w.round(func() { _ = w.core.Resume(m.name) }) })
	case 11, 12:
		m.brokenUntil = w.now + span
	case 7:
		if w.core != nil {
			w.seen["checkpoint"]++
			w.checkReplay()
			w.checkpoint, w.cut = codec.Marshal(w.core.State()), len(w.journal)
		}
	}
}
