package ledger

import (
	"testing"

	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

func TestTimeGoesToItsFate(t *testing.T) {
	f := newFixture(t, func(j *spec.Job) { j.GPUShare = 250 })
	for task := range uint32(4) {
		f.assign(core.Assigned{Attempt: wire.AttemptID(task + 1), Task: task})
	}
	f.assign(core.Assigned{Attempt: 5, Worker: "w2", Copy: true})
	f.apply(core.Fact{Dropped: &core.Dropped{Attempt: 1}})
	f.end(5, 0, 1, wire.Succeeded, core.Succeeded)
	f.end(1, 0, 2, wire.Killed, core.Moot)
	f.end(2, 0, 4, wire.TimedOut, core.Failed)
	f.end(3, 0, 8, wire.Killed, core.Cancelled)
	got := f.want(16, 5, [fates]float64{Useful: 2, LostCopy: 4, Failed: 8, Cancelled: 16, Running: 32})
	if !near(got.Used, 15) || !near(got.Measured, 30) || !near(got.GPU, 31.0/4) || got.Succeeded != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestSnapshotSavesPartOfAnEviction(t *testing.T) {
	f := newFixture(t, nil)
	f.assign(core.Assigned{Attempt: 1})
	f.apply(core.Fact{Saved: &core.Saved{Attempt: 1, Snapshot: core.Snapshot{At: at(70)}}})
	f.end(1, 0, 100, wire.Evicted, core.Again)
	f.want(100, 1, [fates]float64{Useful: 140, Evicted: 60})

	// The snapshot that an attempt began with saves none of its own time.
	f.assign(core.Assigned{Attempt: 2, At: at(100)})
	f.end(2, 100, 110, wire.Evicted, core.Again)
	f.want(110, 2, [fates]float64{Useful: 140, Evicted: 80})

	// One that is taken at the eviction arrives after the process has ended.
	f.assign(core.Assigned{Attempt: 3, At: at(110)})
	f.apply(core.Fact{Saved: &core.Saved{Attempt: 3, Snapshot: core.Snapshot{At: at(125)}}})
	f.end(3, 110, 120, wire.Evicted, core.Again)
	f.want(130, 3, [fates]float64{Useful: 160, Evicted: 80})
}

func (f *fixture) lose(id wire.AttemptID, when int, adrift bool) {
	f.apply(core.Fact{Ended: &core.Ended{
		At: at(when), Verdict: core.Again, Charge: core.Loss, Adrift: adrift, Result: wire.Result{Attempt: id, Outcome: wire.Lost},
	}})
}

func TestAttemptThatResumesIsChargedOnce(t *testing.T) {
	f := newFixture(t, nil)
	f.assign(core.Assigned{Attempt: 1})
	f.assign(core.Assigned{Attempt: 2, Task: 1})
	f.apply(core.Fact{Disconnected: &core.Disconnected{Worker: "w1", At: at(30)}})
	f.lose(1, 30, true)
	f.lose(2, 30, true)
	f.want(40, 2, [fates]float64{LostWorker: 120})

	f.apply(core.Fact{Resumed: &core.Resumed{Worker: "w1", Attempt: 1}})
	f.connect("w1")
	f.want(50, 2, [fates]float64{LostWorker: 60, Running: 100})
	f.end(1, 0, 100, wire.Succeeded, core.Succeeded)
	if f.want(200, 2, [fates]float64{LostWorker: 60, Useful: 200}); len(f.adrift) > 0 {
		t.Errorf("still adrift: %v", f.adrift)
	}
}

func TestWaitingForALostWorkerCostsNothing(t *testing.T) {
	f := newFixture(t, nil)
	f.assign(core.Assigned{Attempt: 1})
	f.apply(core.Fact{Disconnected: &core.Disconnected{Worker: "w1", At: at(30)}})
	f.want(1000, 1, [fates]float64{Running: 60})
	f.lose(1, 2000, false)
	f.want(3000, 1, [fates]float64{LostWorker: 60})
}

func TestBatchIsOneAttempt(t *testing.T) {
	f := newFixture(t, func(j *spec.Job) { j.Batch = &spec.Batch{} })
	f.assign(core.Assigned{Attempt: 1, Task: 2, More: []uint32{3, 4, 5}, Queue: "short"})
	f.end(1, 0, 40, wire.Succeeded, core.Succeeded, core.Exception{Verdict: core.Failed})
	f.want(40, 1, [fates]float64{Useful: 60, Failed: 20})
	check(t, f.View(nil).Each(t.Context(), everything, func(e *Entry) error {
		want := Account{Job: 1, Name: "sim", User: "ann", Queue: "short", Submitted: at(0), CPUs: 2}
		if *e.Account != want || e.Task != 13 || e.Tasks != 4 || e.Succeeded != 3 || e.CPU != 40e6 {
			t.Errorf("got %+v of %+v", e, e.Account)
		}
		return nil
	}))
}

func TestFurtherWorkersShareTheirLeadersFate(t *testing.T) {
	f := newFixture(t, func(j *spec.Job) { j.Nodes = 2 })
	for task := range uint32(4) {
		leader := wire.AttemptID(2*task + 1)
		f.assign(core.Assigned{Attempt: leader, Task: task})
		f.assign(core.Assigned{Attempt: leader + 1, Task: task, Worker: "w2", Leader: leader})
	}
	f.end(1, 0, 1, wire.Succeeded, core.Succeeded)
	f.end(3, 0, 2, wire.Killed, core.Cancelled)
	f.reopen()
	f.end(2, 0, 1, wire.Killed, core.Moot)
	f.end(4, 0, 2, wire.Killed, core.Moot)
	// A leader's failure, and the loss of a further worker, reach the leader last.
	f.end(6, 0, 4, wire.Killed, core.Moot)
	f.end(5, 0, 4, wire.Failed, core.Failed)
	f.apply(core.Fact{Ended: &core.Ended{
		At: at(8), Verdict: core.Moot, Breach: &core.Breach{Outcome: wire.Lost}, Result: wire.Result{Attempt: 8, Outcome: wire.Lost},
	}})
	f.end(7, 0, 8, wire.Lost, core.Again)
	if got := f.want(8, 4, [fates]float64{Useful: 4, Cancelled: 8, Failed: 16, LostWorker: 32}); !near(got.Wall, 15) || len(f.leaders) > 0 {
		t.Errorf("got %+v, and the leaders %v", got, f.leaders)
	}
}

func TestNameKeepsNoArguments(t *testing.T) {
	for typed, want := range map[string]string{"./sim": "sim", "curl -u me:secret": "curl", "KEY=se/cret sim": "", " ": ""} {
		if got := nameOf(&spec.Job{Typed: []string{typed}}); got != want {
			t.Errorf("%q is named %q, want %q", typed, got, want)
		}
	}
}
