package sim

import (
	"math"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/lab/model"
)

const mb = 1e6

// Database has 100 pieces of 4 MiB, and each shard is a single piece.
var (
	database = model.Input{Name: "database", Bytes: 100 * 4 << 20}
	shard    = model.Input{Name: "shard", Bytes: 4 * mb, Shards: 2}
)

// Each case changes a world of one task of length 10 that needs the database, and one machine of one
// slot. The server sends the database in 10 s.
func TestTransfersWorkedByHand(t *testing.T) {
	size, rate := database.Bytes, database.Bytes/10
	again := func(w *model.World, at float64, input model.Input) {
		w.Jobs = append(w.Jobs, model.Job{At: at, CPUs: 1, Work: []float64{10}, Input: input})
	}
	two := func(w *model.World) { w.Machines, w.Jobs[0].Work, w.Jobs[0].Sizes = pool(1, 1), []float64{10, 10}, nil }
	shards := func(w *model.World, tasks int) {
		w.Jobs[0], w.Network.Server = bag(slices.Repeat([]float64{10}, tasks)...), 1*mb
		w.Jobs[0].TaskInput = shard
	}
	for _, c := range []struct {
		name                    string
		change                  func(w *model.World)
		makespan, server, peers float64
	}{
		{"a lone transfer", func(*model.World) {}, 10 + 10, size, 0},
		{"a slower link", func(w *model.World) { w.Network.Link = rate / 2 }, 20 + 10, size, 0},
		{"a link of its own", func(w *model.World) { w.Network.Link, w.Machines[0].Link = rate/2, rate/4 }, 40 + 10, size, 0},
		{"no limit", func(w *model.World) { w.Network.Server = 0 }, 10, size, 0},
		{"pieces move between the scheduler's runs", func(w *model.World) { w.Interval = 15 }, 10 + 10, size, 0},
		{"cached from the start", func(w *model.World) { w.Machines[0].Cached = []model.Input{database} }, 10, 0, 0},
		{"a second job finds it cached", func(w *model.World) { again(w, 30, database) }, 30 + 10, size, 0},
		{"an input without a name is one job's", func(w *model.World) { again(w, 30, model.Input{Bytes: size}) }, 30 + 20, 2 * size, 0},
		{"the cache outlasts an absence", func(w *model.World) { w.Machines[0].Up = during(0, 15, 30, math.Inf(1)) }, 30 + 10, size, 0},
		{"so do 30 pieces, three at a time", func(w *model.World) { w.Machines[0].Up = during(0, 3.1, 30, math.Inf(1)) }, 30 + 7 + 10, size, 0},
		{"the least recently used is evicted", func(w *model.World) {
			other := model.Input{Name: "other", Bytes: size}
			w.Machines[0].InputCache, w.Machines[0].Cached = int64(2*size), []model.Input{database, other}
			again(w, 20, model.Input{Bytes: size})
			again(w, 50, database)
			again(w, 70, other)
		}, 70 + 20, 2 * size, 0},
		{"a machine with too small a cache is passed over", func(w *model.World) { two(w); w.Machines[0].InputCache = 1 }, 10 + 20, size, 0},

		{"without peers the server's link is shared", func(w *model.World) { two(w); w.Network.NoPeers = true }, 20 + 10, 2 * size, 0},
		{"a peer serves at the speed of its link", func(w *model.World) {
			two(w)
			w.Machines[0].Cached, w.Machines[0].Link = []model.Input{database}, 2*rate
		}, 5 + 10, 0, size},
		{"unless it does not listen", func(w *model.World) {
			two(w)
			w.Machines[0].Cached, w.Machines[0].NoListen = []model.Input{database}, true
		}, 10 + 10, size, 0},
		{"a source leaves after 30 pieces, six at a time", func(w *model.World) {
			w.Machines = pool(1, 1)
			w.Machines[1].Cached, w.Machines[1].Link, w.Machines[1].Up, w.Machines[1].Notice = []model.Input{database}, rate, during(0, 3.1), 60
		}, 3.1 + 7 + 10, 0.7 * size, 0.3 * size},

		{"tasks share shards, and the second is fetched ahead", func(w *model.World) { shards(w, 4) }, 8 + 4*10, 8 * mb, 0},
		{"a cache for one shard", func(w *model.World) { shards(w, 4); w.Machines[0].InputCache = 4 * mb }, 4 + 4*10, 16 * mb, 0},
		{"nothing is sent ahead between the scheduler's runs", func(w *model.World) { shards(w, 2); w.Interval = 1 }, 2 * (4 + 10), 8 * mb, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			world := worldOf(pool(1), bag(10))
			world.Network.Server, world.Jobs[0].Input = rate, database
			c.change(world)
			result := traced(t, world, "fcfs")
			near(t, "the makespan", result.Makespan, c.makespan)
			near(t, "what came from the server", result.FromServer, c.server)
			near(t, "what came from peers", result.FromPeers, c.peers)
		})
	}
}

func TestWithPeersTheServerSendsOneCopy(t *testing.T) {
	const machines = 12
	for _, latency := range []float64{0, 0.01} {
		job := bag(slices.Repeat([]float64{1}, machines)...)
		job.Input = database
		world := worldOf(pool(job.Work...), job)
		world.Latency, world.Network = latency, model.Network{Server: database.Bytes / 10, Link: database.Bytes / 10}
		result := traced(t, world, "fcfs")
		within(t, "the server's copies", result.FromServer/database.Bytes, 1, 0.1)
		near(t, "all copies", (result.FromServer+result.FromPeers)/database.Bytes, machines)
		within(t, "the time to fetch", result.Makespan-1, 15, 5)
	}
}

// The first transfer is held to 1 by its machine's link, which leaves the others 4 each.
func TestLinksAreSharedFairly(t *testing.T) {
	job := bag(1, 1, 1)
	job.Output = 20
	world := worldOf(pool(1, 1, 1), job)
	world.Network.Server, world.Machines[0].Link = 9, 1
	for i, bar := range bars(traced(t, world, "fcfs"), Ran) {
		near(t, "an end", bar.To, []float64{1 + 5, 1 + 5, 1 + 20}[i])
	}
}

// Lengths are unknown, so the second task begins to fetch, until the holder is free for it.
func TestATaskThatStillFetchesIsRecalled(t *testing.T) {
	world := worldOf(pool(1, 1), model.Job{CPUs: 1, Work: []float64{1, 1}, Input: database})
	world.Network.Link, world.Machines[1].Cached = 1*mb, []model.Input{database}
	result, err := Run(t.Context(), world, Options{Policy: "queue", Trace: true})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "the makespan", result.Makespan, 2)
	if got := bars(result, Fetching); len(got) != 1 || got[0].Machine != 0 || got[0].To != 1 {
		t.Errorf("the waits for inputs are %+v, want one on the first machine, until 1", got)
	}
}

func TestInputsThatFitNowhereAreRefused(t *testing.T) {
	world := worldOf(pool(1), bag(1))
	world.Jobs[0].Input, world.Jobs[0].TaskInput, world.Machines[0].InputCache = database, shard, int64(database.Bytes)
	if _, err := Run(t.Context(), world, Options{}); err == nil || !strings.Contains(err.Error(), "has cache for") {
		t.Errorf("the error is %v", err)
	}
}
