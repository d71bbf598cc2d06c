package server

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sheaf/client"
	"sheaf/policy"
)

// brittle is every part of a policy. It panics in each while it is broken, and otherwise proposes the first task
// for the first worker.
type brittle struct{ broken *atomic.Bool }

func (b brittle) ask() {
	if b.broken.Load() {
		panic("out of its depth")
	}
}

func (b brittle) Place(policy.Round) []policy.Choice  { b.ask(); return []policy.Choice{{}} }
func (b brittle) Plan(r policy.Round) []policy.Choice { return b.Place(r) }
func (b brittle) Rank(policy.Workload) []float64      { b.ask(); return nil }
func (b brittle) Copy(policy.Tail) policy.Copies      { b.ask(); return policy.Copies{} }

func (b brittle) Choose(policy.Situation) (name, reason string) { b.ask(); return policy.Default, "" }

func TestPolicyThatPanicsHoldsOnlyItsJob(t *testing.T) {
	b := brittle{new(atomic.Bool)}
	f, ctx := newFixture(t,
		policy.Policy{Name: "places", Placement: b}, policy.Policy{Name: "plans", Planner: b},
		policy.Policy{Name: "advises", Trigger: b, Ranking: b, Replication: b},
	), t.Context()
	f.fakeWorker("w1", 4, 0)
	// One at a time, since the scheduler starts a few tasks by itself where a planner has proposed none.
	submit := func(name string) int64 {
		return f.submitRange("1-12", func(s *client.JobSpec) { s.Policy, s.Size, s.MaxRunning = name, "{}", 1 })
	}
	wantSuccess := func(id int64) {
		t.Helper()
		if job, err := f.client.Wait(ctx, id); err != nil || job.State != client.Succeeded || job.Obstacle != nil {
			t.Errorf("got %+v, %v", job, err)
		}
	}
	for _, name := range []string{"places", "plans"} {
		b.broken.Store(true)
		id := submit(name)
		for range 2 { // a release tries again
			var job *client.Job
			f.until("the hold", func() bool {
				var err error
				job, err = f.client.Job(ctx, id)
				check(t, err)
				return job.State == client.Held
			})
			want := "the policy " + name + " panicked (out of its depth)"
			why := f.wantStatus(fmt.Sprintf("GET /v1/jobs/%d/why", id), f.owner, "", http.StatusOK)
			if job.Obstacle == nil || !strings.Contains(job.Obstacle.Reason, want) || !strings.Contains(why, want) {
				t.Errorf("the obstacle is %+v, and why says %s", job.Obstacle, why)
			}
			wantSuccess(submit(""))
			wantSuccess(submit("advises"))
			f.wantStatus(fmt.Sprintf("POST /v1/jobs/%d/release", id), f.owner, "", http.StatusOK)
		}
		b.broken.Store(false)
		f.until("the release", func() bool {
			change, err := f.client.Release(ctx, id, "")
			check(t, err)
			return change.Job.State.Ended()
		})
		wantSuccess(id)
	}
}
