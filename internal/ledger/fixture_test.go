package ledger

import (
	"math"
	"slices"
	"testing"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

var (
	epoch      = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	everything = Filter{Since: math.MinInt64, Until: math.MaxInt64}
)

// at is some seconds after the epoch.
func at(seconds int) int64 { return epoch.Add(time.Duration(seconds) * time.Second).UnixMicro() }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a ledger that a real core feeds. Its job 1 has tasks of two CPUs.
type fixture struct {
	testing.TB
	*Ledger
	dir  string
	core *core.Core
	job  *spec.Job
}

func newFixture(t testing.TB, change func(*spec.Job)) *fixture {
	f := &fixture{TB: t, dir: t.TempDir(), job: &spec.Job{
		Owner: "ann", Typed: []string{"/opt/sim", "secret"}, Sources: spec.Sources{{Range: &spec.Range{First: 11, Last: 20, Step: 1}}},
		Run: spec.Run{Needs: policy.Resources{CPUs: 2}},
	}}
	if change != nil {
		change(f.job)
	}
	blobs, err := blob.Open(f.dir)
	check(t, err)
	f.Ledger, err = Open(blobs, Root{}, false)
	check(t, err)
	f.core, err = core.Restore(core.DefaultConfig(), core.State{})
	check(t, err)
	f.apply(core.Fact{Submitted: &core.Submitted{Job: 1, At: at(0), Spec: f.job}})
	f.connect("w1")
	f.connect("w2")
	return f
}

func (f *fixture) apply(fact core.Fact) {
	f.Helper()
	records, err := f.core.Replay([]core.Fact{fact})
	check(f, err)
	f.Add(records)
}

func (f *fixture) connect(worker string) {
	f.apply(core.Fact{Connected: &core.Connected{Worker: worker, At: at(0), Machine: wire.Machine{Capacity: policy.Resources{CPUs: 8}}}})
}

// assign fills in job 1, and by default worker w1 and the epoch.
func (f *fixture) assign(a core.Assigned) {
	f.Helper()
	a.Job, a.Number, a.Worker, a.At = 1, 1, max(a.Worker, "w1"), max(a.At, at(0))
	f.apply(core.Fact{Assigned: &a})
}

// end ends an attempt that ran between two times, on one CPU.
func (f *fixture) end(id wire.AttemptID, from, until int, outcome wire.Outcome, verdict core.Verdict, exceptions ...core.Exception) {
	f.Helper()
	ran := time.Duration(until-from) * time.Second
	f.apply(core.Fact{Ended: &core.Ended{
		At: at(until), Verdict: verdict, Exceptions: exceptions, Result: wire.Result{Attempt: id, Outcome: outcome, Duration: ran, CPU: ran},
	}})
}

// record is a success of one second that needs no core.
func (f *fixture) record(id int, job int64, worker string, ended int64) core.Record {
	return core.Record{
		Job: job, Number: 1, Worker: worker, Result: wire.Result{Attempt: wire.AttemptID(id), PeakMemory: 50 << 20},
		Usage: core.Usage{Spec: f.job, Until: ended, Duration: time.Second, CPU: time.Second / 2, Tasks: 1, Succeeded: 1, Outcome: wire.Succeeded},
	}
}

// fill adds so many successes, a second apart, with a job for each thousand.
func (f *fixture) fill(n int) {
	for i := range n {
		f.Add([]core.Record{f.record(i+1, int64(i/1000+1), string(rune('a'+i%26)), at(i+1))})
	}
}

// reopen saves the ledger, and reads it back.
func (f *fixture) reopen() {
	f.Helper()
	root, stale, err := f.Save(new(f.core.State()))
	check(f, err)
	for _, name := range stale {
		check(f, f.blobs.Remove(name))
	}
	f.Ledger, err = Open(f.blobs, root, false)
	check(f, err)
}

func (f *fixture) total(filter Filter, now int) Total {
	f.Helper()
	totals, err := f.View(f.core.Running(at(now))).Sum(f.Context(), filter, Grouping{})
	if check(f, err); len(totals) == 0 {
		return Total{}
	}
	return *totals[Key{}]
}

// want checks the attempts and the reserved seconds at some time, before and after a checkpoint.
func (f *fixture) want(now int, attempts int64, reserved [fates]float64) Total {
	f.Helper()
	got := f.total(everything, now)
	if got.Attempts != attempts || !slices.EqualFunc(got.Reserved[:], reserved[:], near) {
		f.Errorf("got %d attempts with %v, want %d with %v", got.Attempts, got.Reserved, attempts, reserved)
	}
	if f.reopen(); f.total(everything, now) != got {
		f.Errorf("a checkpoint changes %+v to %+v", got, f.total(everything, now))
	}
	return got
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
