package fleet

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// scene is a fleet with a batch system and a grid that do only what a test says.
type scene struct {
	*testing.T
	Fleet
	Rules
	Observation
	now     time.Time
	rejects bool
	// stubborn makes every cancellation fail.
	stubborn bool
	// tried has the time of each submission.
	tried   []time.Time
	actions Actions
}

func newScene(t *testing.T, wanted int) *scene {
	return &scene{
		T: t, Fleet: Fleet{Prefix: "p"}, now: time.Unix(1e9, 0),
		Rules:       Rules{MaxPilots: 5, MaxQueued: 3, MaxWait: time.Hour, Idle: 5 * time.Minute, Poll: 10 * time.Second},
		Observation: Observation{Listed: true, Workers: map[string]Worker{}, Wanted: wanted},
	}
}

// poll queues the job of each pilot that is accepted, and removes those that are cancelled.
func (s *scene) poll() {
	s.now = s.now.Add(s.Poll)
	s.actions = s.Observe(s.now, s.Rules, s.Observation)
	for _, e := range s.actions.Ended {
		if delete(s.Workers, e.Name); e.Lingers && !s.stubborn {
			s.drop(e.Name)
			s.Cancelled(Job{Name: e.Name})
		}
	}
	for range s.actions.Submit {
		name := s.Add(s.now)
		if s.tried = append(s.tried, s.now); s.rejects {
			s.Rejected(s.now, s.Rules)
			break
		}
		if s.Accepted("id of " + name); s.Listed {
			s.Jobs = append(s.Jobs, Job{Name: name})
		}
	}
}

// pass polls for a while, and has something happen before each poll.
func (s *scene) pass(d time.Duration, each ...func()) {
	for end := s.now.Add(d); s.now.Before(end); s.poll() {
		for _, do := range each {
			do()
		}
	}
}

func (s *scene) drop(name string) {
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j Job) bool { return j.Name == name })
}

// want checks the pilots' states, as in "p1 running, p2 queued".
func (s *scene) want(states string) {
	s.Helper()
	var got []string
	for _, p := range s.Pilots {
		got = append(got, p.Name+" "+string(p.State))
	}
	if strings.Join(got, ", ") != states {
		s.Fatalf("the pilots are %q, want %q", got, states)
	}
}

func (s *scene) wantEnd(name string, state State, reason string) {
	s.Helper()
	if !slices.ContainsFunc(s.Ended, func(p Pilot) bool { return p.Name == name && p.State == state && strings.Contains(p.Reason, reason) }) {
		s.Fatalf("%s has not ended as %s with %q: %+v", name, state, reason, s.Ended)
	}
}

func TestPilotsStayWithinDemandAndLimits(t *testing.T) {
	s := newScene(t, 2)
	s.pass(time.Minute)
	s.want("p1 queued, p2 queued")
	s.Wanted = 1000
	s.pass(time.Minute)
	s.want("p1 queued, p2 queued, p3 queued")
	for _, p := range s.Pilots {
		s.Workers[p.Name] = Worker{Connected: true}
	}
	s.pass(time.Minute)
	s.want("p1 running, p2 running, p3 running, p4 queued, p5 queued")

	// A short lull costs no place in the queue.
	s.Wanted = 0
	s.pass(s.Idle - time.Minute)
	s.want("p1 running, p2 running, p3 running, p4 queued, p5 queued")
	s.pass(2 * time.Minute)
	s.want("p1 running, p2 running, p3 running")
	s.wantEnd("p4", Cancelled, "no task waits")

	s.Workers["p1"] = Worker{Left: true}
	s.poll()
	s.want("p1 leaving, p2 running, p3 running")
	s.drop("p1")
	s.poll()
	if s.wantEnd("p1", Finished, ""); s.Failures > 0 || s.actions.Ended[0].Lingers {
		t.Errorf("an idle pilot's end is taken for trouble: %+v", s.actions)
	}
}

func TestRejectionsBackOff(t *testing.T) {
	s := newScene(t, 100)
	s.rejects = true
	s.pass(12 * time.Hour)
	var gaps []time.Duration
	for i := range 8 {
		gaps = append(gaps, s.tried[i+1].Sub(s.tried[i]))
	}
	if got, want := fmt.Sprint(gaps), "[20s 40s 1m20s 2m40s 5m20s 10m40s 10m40s 10m40s]"; got != want {
		t.Errorf("the pauses are %s, want %s", got, want)
	}
	s.rejects, s.now = false, s.now.Add(-30*24*time.Hour) // a clock that goes back prolongs no pause
	s.pass(11 * time.Minute)
	if len(s.Pilots) != s.MaxQueued || s.Rejections > 0 {
		t.Errorf("it has not recovered: %+v", s.Fleet)
	}
}

func TestHowPilotsFail(t *testing.T) {
	for reason, c := range map[string]struct {
		happens func(*scene)
		within  time.Duration
		cancel  bool
	}{
		"unknown to the batch system":        {func(s *scene) { s.Jobs = nil }, 30 * time.Second, true},
		"before its worker connected (FAIL)": {func(s *scene) { s.Jobs[0].Ended, s.Jobs[0].Reason = true, "FAIL" }, 10 * time.Second, false},
		"cannot start it (no such file)":     {func(s *scene) { s.Jobs[0].Broken, s.Jobs[0].Reason = true, "no such file" }, 10 * time.Second, true},
		"--start-timeout 1h0m0s (Priority)":  {func(s *scene) { s.Jobs[0].Reason = "Priority" }, time.Hour, true},
		"--start-timeout 1h0m0s":             {func(s *scene) { s.Jobs, s.Listed = nil, false }, time.Hour, true},
		"has not connected":                  {func(s *scene) { s.Jobs[0].Started = true }, startPatience + 10*time.Second, true},
		"silent":                             {func(s *scene) { s.Workers["p1"] = Worker{} }, lostPatience + 10*time.Second, true},
		"while its worker was running":       {func(s *scene) { s.Jobs, s.Workers["p1"] = nil, Worker{Attempts: 1} }, 30 * time.Second, true},
		"without having been given a task":   {func(s *scene) { s.Jobs, s.Workers["p1"] = nil, Worker{Left: true} }, 10 * time.Second, true},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newScene(t, 1)
			s.poll()
			c.happens(s)
			if s.pass(c.within - s.Poll); len(s.Ended) > 0 {
				t.Fatalf("it was given up early: %+v", s.Ended)
			}
			s.poll()
			if s.wantEnd("p1", Failed, reason); s.actions.Ended[0].Lingers != c.cancel || s.actions.Submit > 0 {
				t.Errorf("the actions are %+v", s.actions)
			}
		})
	}
}

func TestPilotsThatDieAtOnceGoSinglyUntilOneWorks(t *testing.T) {
	s := newScene(t, 100)
	s.pass(24*time.Hour, func() {
		for i := range s.Jobs {
			s.Jobs[i].Ended = true
		}
	})
	if len(s.tried) > 30 || len(s.Ended) > maxEnded {
		t.Errorf("a day took %d submissions, and %d are remembered", len(s.tried), len(s.Ended))
	}
	for len(s.Pilots) == 0 {
		s.poll()
	}
	s.Workers[s.Pilots[0].Name] = Worker{Connected: true, Attempts: 1}
	if s.poll(); s.actions.Submit != s.MaxQueued {
		t.Errorf("after a pilot has worked, the actions are %+v", s.actions)
	}
}

func TestAConnectedPilotOutlivesAWrongListing(t *testing.T) {
	s := newScene(t, 1)
	s.poll()
	s.Jobs, s.Workers["p1"], s.Wanted = nil, Worker{Connected: true}, 0
	s.pass(2 * s.MaxWait)
	s.want("p1 running")
}

func TestARestartAdoptsPilotsAndCancelsStrays(t *testing.T) {
	s := newScene(t, 2)
	s.Add(s.now) // and it crashes before it hears the job's id
	stored, err := json.Marshal(s.Fleet)
	if s.Fleet = (Fleet{}); err != nil || json.Unmarshal(stored, &s.Fleet) != nil {
		t.Fatal("the fleet cannot be stored:", err)
	}
	s.Jobs = []Job{{ID: "7", Name: "p1"}, {ID: "8", Name: "p99"}, {ID: "9", Name: "another's"}, {ID: "6", Name: "p98", Ended: true}}
	s.poll()
	if s.want("p1 queued, p2 queued"); s.Pilots[0].ID != "7" || len(s.actions.Strays) != 1 || s.actions.Strays[0].ID != "8" {
		t.Errorf("the pilots are %+v, and the strays %+v", s.Pilots, s.actions.Strays)
	}
	s.Workers["p1"] = Worker{Connected: true}
	s.poll()
	ended := s.Stop(s.now)
	if s.want("p1 running"); len(ended) != 2 || !ended[0].Lingers {
		t.Errorf("stopping ends %+v", ended)
	}
}

func TestAPilotThatWentUnwatchedHasNotFailed(t *testing.T) {
	s := newScene(t, 1)
	s.poll()
	s.Workers["p1"] = Worker{Connected: true}
	s.poll()
	s.Jobs, s.Workers = nil, nil
	s.poll()
	s.wantEnd("p1", Finished, "")
	s.want("p2 queued")
}

// TestAnyBatchSystem lets jobs and workers do anything at all, and then nothing.
func TestAnyBatchSystem(t *testing.T) {
	for seed := range uint64(200) {
		s, r := newScene(t, 0), rand.New(rand.NewPCG(seed, 0))
		s.pass(time.Hour, func() {
			s.Wanted, s.rejects, s.Jobs = r.IntN(8), r.IntN(10) == 0, nil
			for _, p := range s.Pilots {
				if r.IntN(5) > 0 {
					s.Jobs = append(s.Jobs, Job{Name: p.Name, Started: r.IntN(2) == 0, Ended: r.IntN(50) == 0, Broken: r.IntN(50) == 0})
				}
				if r.IntN(4) == 0 {
					s.Workers[p.Name] = Worker{Connected: r.IntN(4) > 0, Left: r.IntN(2) == 0, Attempts: r.Int64N(3)}
				}
			}
			if len(s.Pilots) > s.MaxPilots || len(slices.DeleteFunc(slices.Clone(s.Pilots), func(p Pilot) bool { return !p.pending() })) > s.MaxQueued {
				t.Fatalf("seed %d: over a limit: %+v", seed, s.Pilots)
			}
		})
		s.Wanted, s.Workers = 0, map[string]Worker{}
		if s.pass(startPatience + time.Minute); len(s.Pilots) > 0 {
			t.Fatalf("seed %d: pilots are left: %+v", seed, s.Pilots)
		}
	}
}

// A --cancel command goes by the id, and --list may print only names.
func TestAStrayKeepsTheIDOfItsPilot(t *testing.T) {
	s := newScene(t, 1)
	s.poll()
	s.Stop(s.now)
	if s.poll(); len(s.actions.Strays) != 1 || s.actions.Strays[0] != (Job{ID: "id of p1", Name: "p1"}) {
		t.Errorf("the strays are %+v", s.actions.Strays)
	}
}

// A rented machine costs money for as long as it runs.
func TestAJobThatCannotBeCancelledIsTriedAgainAndHoldsItsPlace(t *testing.T) {
	s := newScene(t, 1)
	s.MaxPilots, s.stubborn = 1, true
	s.poll()
	s.Jobs = []Job{{ID: "id of p1"}, {Name: "id of p1"}}
	s.pass(s.MaxWait + time.Hour)
	s.Listed = false // an outage proves nothing
	s.pass(time.Hour)
	s.Listed = true
	if s.poll(); len(s.tried) != 1 || !slices.Equal(s.actions.Strays, []Job{{ID: "id of p1", Name: "p1"}}) {
		t.Fatalf("after %d submissions the actions are %+v", len(s.tried), s.actions)
	}
	s.Jobs = nil
	s.pass(maxMisses * s.Poll)
	s.want("p2 queued")
	s.Jobs = append(s.Jobs, Job{ID: "id of p1"})
	if s.poll(); len(s.actions.Strays) > 0 {
		t.Errorf("an id that is used again is taken for %+v", s.actions.Strays)
	}
}

func TestWithoutAListingACancellationIsTriedAFewTimes(t *testing.T) {
	s := newScene(t, 1)
	s.Listed, s.Unlistable, s.stubborn = false, true, true
	s.poll()
	s.Wanted = 0
	tries := 0
	if s.pass(time.Hour, func() { tries += len(s.actions.Strays) }); tries != maxMisses || s.Held() > 0 {
		t.Errorf("after %d more tries, %d are held", tries, s.Held())
	}
}
