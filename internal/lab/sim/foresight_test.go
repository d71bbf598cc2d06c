package sim

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"sheaf/internal/lab/model"
)

const (
	hour = 3600.0
	day  = 24 * hour
)

// forking is a world with a week of history, whose machines come and go, change speed and have
// owners. What they do from a moment on depends on the future that is chosen.
func forking(seed, future uint64, fork float64) *model.World {
	w := worldOf(pool(1, 1, 1.5, 2, 2, 3))
	w.Start, fork = 7*day, 7*day+fork
	for i := range w.Machines {
		changes := func(stream uint64) (times []float64) {
			past, rest := rand.New(rand.NewPCG(seed, 3*uint64(i)+stream)), rand.New(rand.NewPCG(seed+future<<32, 3*uint64(i)+stream))
			for at := past.Float64() * hour; at < fork; at += past.Float64() * 4 * hour {
				times = append(times, at)
			}
			for at := fork; len(times)%2 == 1 || at < fork+9*day; times = append(times, at) {
				at += rest.Float64() * 4 * hour
			}
			return times
		}
		m, steps := &w.Machines[i], []model.Step(nil)
		for k, at := range changes(0) {
			steps = append(steps, model.Step{At: at, Speed: m.Speed / float64(1+k%2)})
		}
		if m.Steps = model.Listed(steps); i%2 == 0 {
			m.Up = during(changes(1)...)
		} else {
			m.Owner = &model.Owner{Reaction: model.Migrate, Present: during(changes(2)...)}
		}
	}
	r, work := rand.New(rand.NewPCG(seed, 99)), make([]float64, 60)
	for i := range work {
		work[i] = r.Float64() * hour
	}
	w.Jobs = []model.Job{bag(work...)}
	return w
}

func TestPoliciesSeeOnlyThePast(t *testing.T) {
	const fork = 3 * hour
	type start struct {
		machine, task int
		at            float64
	}
	// starts lists the attempts that began before a moment.
	starts := func(r *Result, before float64) map[start]bool {
		set := map[start]bool{}
		for _, b := range bars(r, Ran, CopyWon, Beaten, Evicted) {
			if b.From < before {
				set[start{b.Machine, b.Task, b.From}] = true
			}
		}
		return set
	}
	for seed, name := range []string{"auto", "auto", "fit", "foresee", "reflective"} {
		a, b := traced(t, forking(uint64(seed), 1, fork), name), traced(t, forking(uint64(seed), 2, fork), name)
		if early := starts(a, fork); len(early) < 5 || !maps.Equal(early, starts(b, fork)) {
			t.Errorf("under %s, the worlds begin with %v and %v", name, early, starts(b, fork))
		}
		if a.Makespan == b.Makespan {
			t.Errorf("under %s, the futures do not differ", name)
		}
	}
}

// The job comes an hour before the faster machine's owner does, as on every day of three weeks.
func TestAutoKeepsALongTaskOffAMachineThatIsAboutToLeave(t *testing.T) {
	for _, blind := range []bool{false, true} {
		var office []float64
		for d := range 30 {
			office = append(office, float64(d)*day+9*hour, float64(d)*day+17*hour)
		}
		w := worldOf(pool(1.3, 1), bag(4*hour, 600))
		w.Start, w.Machines[0].Owner = 21*day+8*hour, &model.Owner{Reaction: model.Migrate, Present: during(office...)}
		r, err := Run(t.Context(), w, Options{NoForecast: blind, Replicate: "off", Trace: true})
		if err != nil {
			t.Fatal(err)
		}
		tried := slices.ContainsFunc(bars(r, Ran, Evicted), func(b Bar) bool { return b.Machine == 0 && b.Task == 0 })
		if tried != blind {
			t.Errorf("with NoForecast %v, the attempts are %+v", blind, bars(r, Ran, Evicted))
		}
		near(t, "the makespan", r.Makespan, map[bool]float64{false: 4 * hour, true: 5 * hour}[blind])
	}
}
