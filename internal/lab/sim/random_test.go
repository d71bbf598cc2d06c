package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"sheaf/internal/lab/model"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// varying is an endless timeline of speeds, some of them 0. Like [alternating], it draws from a
// stream of its own, so that the order in which timelines are read does not matter.
func varying(seeds *rand.Rand, every float64) model.Steps {
	r, at := rand.New(rand.NewPCG(seeds.Uint64(), 0)), 0.0
	return func() (model.Step, bool) {
		step := model.Step{At: at, Speed: max(4*r.Float64()-0.5, 0)}
		at += every * (0.1 + r.ExpFloat64())
		return step, true
	}
}

func alternating(seeds *rand.Rand, on, off float64) model.Spans {
	r, at := rand.New(rand.NewPCG(seeds.Uint64(), 0)), 0.0
	return func() (model.Span, bool) {
		span := model.Span{From: at, To: at + on*(0.01+r.ExpFloat64())}
		at = span.To + off*(0.01+r.ExpFloat64())
		return span, true
	}
}

// maybe is a value half of the time, and otherwise zero.
func maybe[T any](r *rand.Rand, value T) (chosen T) {
	if r.IntN(2) == 0 {
		return value
	}
	return chosen
}

func randomWorld(seed uint64) *model.World {
	r := rand.New(rand.NewPCG(seed, 0))
	world := &model.World{
		Start: maybe(r, 100.0), Latency: maybe(r, r.Float64()), Interval: maybe(r, maybe(r, 3.0)),
		Network: model.Network{Server: maybe(r, 100.0), Link: maybe(r, 40.0), Push: maybe(r, true)},
	}
	widest := 1
	for i := range 1 + r.IntN(5) {
		m := model.Machine{
			Name: fmt.Sprint("m", i), Slots: 1 + r.IntN(3), Speed: 0.5 + 2*r.Float64(),
			Steps: maybe(r, varying(r, 10)), Up: maybe(r, alternating(r, 60, 15)), Notice: maybe(r, 20*r.Float64()),
		}
		m.Owner = maybe(r, &model.Owner{
			Present: alternating(r, 15, 60), Patience: maybe(r, 5.0), Share: 0.5,
			Reaction: []model.Reaction{model.Migrate, model.Suspend, model.Background}[r.IntN(3)],
		})
		world.Machines, widest = append(world.Machines, m), max(widest, m.Slots)
	}
	at := 0.0
	for range 1 + r.IntN(3) {
		at += maybe(r, 30*r.Float64())
		world.Jobs = append(world.Jobs, randomJob(r, at, widest))
	}
	if r.IntN(3) > 0 {
		addInputs(r, world)
	}
	return world
}

// addInputs gives a world inputs that are notable, or else too small for that, and a network to match.
func addInputs(r *rand.Rand, world *model.World) {
	unit := []float64{1, 1e5, 1e5}[r.IntN(3)]
	n := &world.Network
	n.Server, n.Link, n.NoPeers = n.Server*unit, n.Link*unit, maybe(r, maybe(r, true))
	database, shards := model.Input{Name: "database", Bytes: 200 * unit}, model.Input{Name: "shards", Bytes: 60 * unit, Shards: 3}
	choices := []model.Input{{}, {Bytes: 20 * unit}, {Bytes: 20}, database, shards}
	for i := range world.Jobs {
		world.Jobs[i].Input, world.Jobs[i].TaskInput = choices[r.IntN(len(choices))], choices[r.IntN(len(choices))]
	}
	for i := range world.Machines {
		m := &world.Machines[i]
		m.Link, m.NoListen, m.Cached = maybe(r, 20*unit), maybe(r, maybe(r, true)), maybe(r, choices[3+r.IntN(2):])
		m.Labels, m.InputCache = maybe(r, map[string]string{"site": "annex"}), maybe(r, int64((50+400*r.Float64())*unit))
	}
	for i := range world.Jobs {
		for k := 0; !hasSpace(world, &world.Jobs[i]); k++ {
			world.Machines[k].InputCache = int64(400*unit) + 20
		}
	}
}

func randomJob(r *rand.Rand, at float64, widest int) model.Job {
	j := model.Job{
		At: at, CPUs: 1 + maybe(r, r.IntN(widest)), Work: make([]float64, 1+r.IntN(12)), Priority: maybe(r, r.IntN(3)),
		Requested: maybe(r, 20.0), MaxRunning: maybe(r, r.IntN(4)),
		Startup: maybe(r, 0.5), Output: maybe(r, 20.0),
		Snapshot: maybe(r, &model.Snapshot{Every: 4, Pause: maybe(r, 0.5), Bytes: maybe(r, 30.0)}),
	}
	j.Sizes, j.Parents = maybe(r, j.Work), maybe(r, make([][]model.Edge, len(j.Work)))
	for task := range j.Work {
		j.Work[task] = 1 + 30*r.Float64()
		for parent := range min(task, len(j.Parents)) {
			if r.IntN(4) == 0 {
				j.Parents[task] = append(j.Parents[task], model.Edge{Parent: parent, Bytes: maybe(r, 50.0)})
			}
		}
	}
	return j
}

func TestEveryPolicyIsSoundOnRandomWorlds(t *testing.T) {
	for i, p := range policy.Builtin() {
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			worlds := uint64(20)
			if _, searches := p.Planner.(policy.Searcher); searches {
				worlds = 3
			}
			if os.Getenv("SHEAF_LONG") != "" {
				worlds *= 50
			}
			for n := range worlds {
				seed := uint64(i)<<32 + n
				options := Options{Policy: p.Name, Replicate: []string{"auto", "on"}[n%2], Trace: true}
				r, err := simulate(t.Context(), randomWorld(seed), options)
				if err != nil {
					t.Fatalf("world %d: %v", n, err)
				}
				result := r.meter.result()
				if err := checkSound(r, result); err != nil {
					t.Fatalf("world %d: %v", n, err)
				}
				if n >= worlds/3 {
					continue
				}
				if again, err := Run(t.Context(), randomWorld(seed), options); err != nil || !reflect.DeepEqual(again, result) {
					t.Fatalf("world %d gave\n%+v, and then\n%+v, %v", n, result, again, err)
				}
			}
		})
	}
}

func checkSound(r *run, result *Result) error {
	const rounding = 1e-6
	if bound := r.meter.lowerBound(); result.Makespan < bound-rounding {
		return fmt.Errorf("the makespan is %v, under its bound of %v", result.Makespan, bound)
	}
	if result.Work+result.Waste > result.TPCC+rounding || math.Abs(result.Work-r.meter.least) > rounding || r.meter.done < result.Work-rounding {
		return fmt.Errorf("the tasks need %v and attempts did %v, which does not agree with %+v", r.meter.least, r.meter.done, result)
	}
	if won := len(bars(result, Ran, CopyWon)); won != result.Tasks {
		return fmt.Errorf("%d results were accepted for %d tasks", won, result.Tasks)
	}
	attempts := bars(result, Ran, CopyWon, Beaten, Evicted, Fetching)
	for _, a := range attempts {
		held := 0
		for _, other := range attempts {
			if other.Machine == a.Machine && other.From <= a.From && a.From < other.To {
				held += other.CPUs
			}
		}
		if held > r.machines[a.Machine].Slots {
			return fmt.Errorf("%d slots are held as %+v starts", held, a)
		}
		if ready := r.jobs[a.Job].ready(a.Task).Seconds(); a.From < ready {
			return fmt.Errorf("%+v starts before %v, when it was submitted and its parents had ended", a, ready)
		}
		for _, away := range bars(result, Away) {
			if away.Machine == a.Machine && max(away.From, a.From) < min(away.To, a.To) {
				return fmt.Errorf("%+v runs while its machine is away: %+v", a, away)
			}
		}
	}
	return checkCaches(r, result)
}

// checkCaches is for a run that is over, in which only downloads can still hold anything.
func checkCaches(r *run, result *Result) error {
	var counted wire.Transfer
	for _, j := range r.jobs {
		view, _ := r.core.Job(int64(j.index + 1))
		counted = counted.Plus(view.Transfer)
	}
	if float64(counted.FromServer) > result.FromServer || float64(counted.FromPeers) > result.FromPeers || r.world.Network.NoPeers && result.FromPeers > 0 {
		return fmt.Errorf("the core counts %+v, which does not agree with %+v", counted, result)
	}
	for _, m := range r.machines {
		m.giveBack()
		used, pins := int64(0), 0
		for _, e := range m.cache.entries {
			used, pins = used+e.Size, pins+e.pins+e.ahead
		}
		for _, d := range m.downloads {
			if d.to == m {
				pins--
			}
		}
		if used != m.cache.used || m.InputCache > 0 && used > m.InputCache || pins != 0 {
			return fmt.Errorf("%s holds %d bytes, counts %d, may hold %d, and has %d stray pins", m.Name, used, m.cache.used, m.InputCache, pins)
		}
	}
	return nil
}
