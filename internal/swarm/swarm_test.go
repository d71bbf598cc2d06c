package swarm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

func content(id, pieces int) spec.Content {
	return spec.Content{Blob: fmt.Sprintf("%016x%048x", id, 0), Size: int64(pieces) << 20, Segments: pieces}
}

func listening(host, site string) Place {
	return Place{Host: host, Site: site, Peer: wire.Peer{Address: host + ":1"}}
}

// world carries out a tracker's grants, and checks each.
type world struct {
	Tracker
	t      testing.TB
	now    time.Duration
	places []Place
	has    []map[piece]bool
	flying []flight
	// outcome says how long a grant takes and what goes wrong with it. By default it takes 10 ms.
	outcome func(*Grant) (time.Duration, wire.Fault)
	// moved counts pieces by receiver and source, and doneAt has when each worker last completed something.
	moved  map[[2]int]int
	doneAt map[int]time.Duration
}

type piece struct {
	key   spec.Key
	index int
}

type flight struct {
	*Grant
	ends  time.Duration
	fault wire.Fault
}

func newWorld(t testing.TB, places ...Place) *world {
	w := &world{t: t, places: places, moved: map[[2]int]int{}, doneAt: map[int]time.Duration{}}
	for i, place := range places {
		w.Join(i, place)
		w.has = append(w.has, map[piece]bool{})
	}
	return w
}

func apart(n int) (places []Place) {
	for i := range n {
		places = append(places, listening(fmt.Sprint("h", i), ""))
	}
	return places
}

func (w *world) want(worker int, c spec.Content) {
	have := make([]uint64, c.Pieces()/64+1)
	for i := range c.Pieces() {
		if w.has[worker][piece{c.Key(), i}] {
			have[i/64] |= 1 << (i % 64)
		}
	}
	w.Want(w.now, worker, wire.Want{Attempt: wire.AttemptID(c.Key()), Content: c, Have: have})
}

func (w *world) allWant(c spec.Content) *world {
	for i := range w.places {
		w.want(i, c)
	}
	return w
}

func (w *world) give(worker int, c spec.Content) {
	for i := range c.Pieces() {
		w.has[worker][piece{c.Key(), i}] = true
	}
	w.Hold(worker, c.Key())
}

// step moves on to the next event, and reports whether there was one.
func (w *world) step() bool {
	grants, due := w.Step(w.now)
	for _, g := range grants {
		f := flight{g, w.now + 10*time.Millisecond, 0}
		if w.outcome != nil {
			f.ends, f.fault = w.outcome(g)
			f.ends += w.now
		}
		if g.Source != Server && (g.Source == g.Worker || w.places[g.Source].Peer.Address == "") {
			w.t.Fatalf("%d is sent to %d", g.Worker, g.Source)
		}
		i, _ := slices.BinarySearchFunc(w.flying, f.ends+1, func(f flight, at time.Duration) int { return int(f.ends - at) })
		w.flying = slices.Insert(w.flying, i, f)
	}
	if len(w.flying) > 0 {
		due = min(due, w.flying[0].ends)
	}
	if due == never {
		return false
	}
	for w.now = due; len(w.flying) > 0 && w.flying[0].ends <= w.now; w.flying = w.flying[1:] {
		w.land(w.flying[0])
	}
	return true
}

func (w *world) land(f flight) {
	report, key := wire.Fetched{Grant: f.ID, Fault: f.fault}, f.Content.Key()
	for _, i := range f.Pieces {
		if f.Source != Server && report.Fault == 0 && !w.has[f.Source][piece{key, i}] {
			report.Fault = wire.Absent
		}
		if report.Fault == 0 {
			w.has[f.Worker][piece{key, i}] = true
			report.Pieces, report.Bytes = report.Pieces+1, report.Bytes+1<<20
		}
	}
	w.moved[[2]int{f.Worker, f.Source}] += report.Pieces
	if w.Fetched(w.now, f.Worker, report); w.Whole(f.Worker)[key] {
		w.doneAt[f.Worker] = w.now
	}
}

// finish runs until nothing happens, by when nothing may be wanted or left behind.
func (w *world) finish() *world {
	w.t.Helper()
	for w.step() {
		if w.now > 10*time.Hour {
			w.t.Fatal("the transfers never end")
		}
	}
	if len(w.hungry)+len(w.swarms)+len(w.grants)+w.serving != 0 {
		w.t.Fatalf("left over: %d hungry, %d swarms, %d grants, %d of the server", len(w.hungry), len(w.swarms), len(w.grants), w.serving)
	}
	for _, n := range w.nodes {
		if len(n.members)+n.taking+n.giving+n.lagging+n.fromServer != 0 {
			w.t.Fatalf("worker %d is left with %+v", n.index, n)
		}
	}
	return w
}

func (w *world) count(where func(to, from int) bool) (n int) {
	for pair, pieces := range w.moved {
		if where(pair[0], pair[1]) {
			n += pieces
		}
	}
	return n
}

func (w *world) fromServer() int { return w.count(func(_, from int) bool { return from == Server }) }

func TestEachPieceLeavesTheServerOnce(t *testing.T) {
	w := newWorld(t, apart(30)...).allWant(content(1, 714))
	for w.step() {
		giving, taking := map[int]int{}, map[int]int{}
		for _, f := range w.flying {
			giving[f.Source]++
			if taking[f.Worker]++; taking[f.Worker] > perReceiver || giving[f.Source] > perSource || giving[Server] > serverPerContent {
				t.Fatalf("over a limit: giving %v, taking %v", giving, taking)
			}
		}
	}
	if all := w.finish().count(func(int, int) bool { return true }); w.fromServer() != 714 || all != 30*714 {
		t.Errorf("the server sent %d pieces of %d in all", w.fromServer(), all)
	}
}

func TestTheNextJobNeedsNoServer(t *testing.T) {
	w, c := newWorld(t, apart(5)...), content(1, 100)
	w.give(3, c)
	if w.allWant(c).finish(); w.fromServer() != 0 || w.Share(0, c.Key()) != 1 {
		t.Errorf("the server sent %d pieces", w.fromServer())
	}
}

func TestEachPieceEntersASiteAndAHostOnce(t *testing.T) {
	subnets := func(p Place) Place { p.Peer.Subnet, p.Site = p.Site, ""; return p }
	for name, mark := range map[string]func(Place) Place{"labels": func(p Place) Place { return p }, "subnets": subnets} {
		var places []Place
		for i := range 18 {
			places = append(places, mark(listening(fmt.Sprint("h", i/2), fmt.Sprint("s", i/6))))
		}
		w := newWorld(t, places...).allWant(content(1, 200)).finish()
		sites := w.count(func(to, from int) bool { return from == Server || to/6 != from/6 })
		hosts := w.count(func(to, from int) bool { return from == Server || to/2 != from/2 })
		if sites != 3*200 || hosts != 9*200 {
			t.Errorf("by %s, %d pieces entered the 3 sites, and %d the 9 hosts", name, sites, hosts)
		}
	}
}

func TestRarestGoesFirst(t *testing.T) {
	w, c := newWorld(t, apart(3)...), content(1, 10)
	w.give(0, c)
	w.Want(0, 1, wire.Want{Attempt: 1, Content: c, Have: []uint64{0b11_0111_1111}})
	w.Pause(1, true)
	w.nodes[1].taking = perReceiver
	w.want(2, c)
	if grants, _ := w.Step(0); grants[0].Worker != 2 || !slices.Equal(grants[0].Pieces, []int{7}) {
		t.Errorf("the first grant is %+v", grants[0])
	}
}

func TestWorkersThatServeNobodyStillGetEverything(t *testing.T) {
	local := func(host string) Place { p := listening(host, ""); p.Peer.Local = true; return p }
	for name, c := range map[string]struct {
		places []Place
		copies int
	}{
		"not listening":             {[]Place{{Host: "a"}, {Host: "b"}, {Host: "c"}}, 3},
		"on loopback, on two hosts": {[]Place{local("a"), local("a"), local("b"), local("b")}, 2},
	} {
		if w := newWorld(t, c.places...).allWant(content(1, 50)).finish(); w.fromServer() != c.copies*50 {
			t.Errorf("%s: the server sent %d pieces, want %d copies of 50", name, w.fromServer(), c.copies)
		}
	}
}

// Pitfall 9.
func TestABadSourceCostsBoundedTime(t *testing.T) {
	const timeout = 5 * time.Second
	for _, fault := range []wire.Fault{wire.Unreachable, wire.Absent, wire.Corrupt} {
		w, c, tries := newWorld(t, apart(12)...), content(1, 400), 0
		w.outcome = func(g *Grant) (time.Duration, wire.Fault) {
			if g.Source == 0 {
				tries++
				return timeout, fault
			}
			return 10 * time.Millisecond, 0
		}
		w.give(0, c)
		if w.allWant(c).finish(); w.now > 3*timeout || w.fromServer() > 500 || tries > 3*perSource {
			t.Errorf("fault %d: done after %s and %d tries, with %d pieces from the server", fault, w.now, tries, w.fromServer())
		}
	}
}

func TestAWalledWorkerTurnsToTheServer(t *testing.T) {
	w, c := newWorld(t, apart(200)...), content(1, 400)
	w.outcome = func(g *Grant) (time.Duration, wire.Fault) {
		if g.Source != Server {
			return 3 * time.Second, wire.Unreachable
		}
		return 10 * time.Millisecond, 0
	}
	for i := 1; i < 200; i++ {
		w.give(i, c)
	}
	if w.want(0, c); w.finish().now > 7*time.Second {
		t.Errorf("it took %s", w.now)
	}
}

func TestASlowReceiverHoldsUpNobody(t *testing.T) {
	w := newWorld(t, apart(6)...)
	w.outcome = func(g *Grant) (time.Duration, wire.Fault) {
		if g.Worker == 0 {
			return time.Minute, 0
		}
		return 10 * time.Millisecond, 0
	}
	if w.allWant(content(1, 100)).finish(); w.doneAt[5] > 2*leastLate || w.Measured(5) < 100*w.Measured(0) {
		t.Errorf("a fast worker was done after %s; the bandwidths are %.0f and %.0f", w.doneAt[5], w.Measured(5), w.Measured(0))
	}
}

func TestASlowSourceIsPassedOver(t *testing.T) {
	for holders := 1; holders <= 2; holders++ {
		w, c := newWorld(t, apart(3)...), content(1, 1000)
		w.outcome = func(g *Grant) (time.Duration, wire.Fault) {
			if g.Source == 0 { // just short of stalling
				return time.Duration(len(g.Pieces)) * 4500 * time.Millisecond, 0
			}
			return time.Duration(len(g.Pieces)) * 10 * time.Millisecond, 0
		}
		for i := range holders {
			w.give(i, c)
		}
		if w.want(2, c); w.finish().now > 25*time.Second {
			t.Errorf("with %d holders it took %s", holders, w.now)
		}
	}
}

func TestBandwidthIsMeasured(t *testing.T) {
	w := newWorld(t, apart(2)...)
	if w.Bandwidth(0) != assumedBandwidth {
		t.Errorf("at first it is %.0f", w.Bandwidth(0))
	}
	w.now = time.Hour
	w.want(0, content(1, 30)) // three at a time, for 10 ms each
	w.finish()
	w.Join(0, w.places[0])
	if got := w.Bandwidth(0); got < 299<<20 || got > 301<<20 || w.Measured(1) != 0 || w.Bandwidth(1) < 200<<20 {
		t.Errorf("got %.0f, and %.0f for another", got, w.Bandwidth(1))
	}
}

func TestContentsThatShareAKeyBothArrive(t *testing.T) {
	w, a, b := newWorld(t, apart(2)...), content(1, 5), content(1, 9)
	b.Blob = b.Blob[:63] + "f"
	w.want(0, a)
	w.want(1, b)
	if w.finish(); w.moved[[2]int{0, Server}] != 5 || w.moved[[2]int{1, Server}] != 9 {
		t.Errorf("moved %v", w.moved)
	}
}

func TestEverythingArrivesThroughFaults(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var places []Place
		for range 2 + rng.IntN(8) {
			p := listening(fmt.Sprint("h", rng.IntN(6)), []string{"", "a", "b"}[rng.IntN(3)])
			if p.Peer.Local = rng.IntN(6) == 0; rng.IntN(6) == 0 {
				p.Peer.Address = ""
			}
			places = append(places, p)
		}
		w, contents := newWorld(t, places...), []spec.Content{content(1, 1), content(2, 7), content(3, 150)}
		w.outcome = func(g *Grant) (time.Duration, wire.Fault) {
			took := time.Duration(rng.ExpFloat64() * rng.ExpFloat64() * float64(time.Second))
			if g.Source != Server && rng.IntN(10) == 0 {
				return took, wire.Fault(1 + rng.IntN(3))
			}
			return took, 0
		}
		wanted := map[[2]int]bool{}
		for range 200 {
			worker, which := rng.IntN(len(places)), rng.IntN(len(contents))
			switch c := contents[which]; rng.IntN(12) {
			case 0, 1, 2:
				w.want(worker, c)
				wanted[[2]int{worker, which}] = true
			case 3:
				w.Release(worker, wire.AttemptID(c.Key()))
				delete(wanted, [2]int{worker, which})
			case 4:
				w.Pause(worker, rng.IntN(2) == 0)
			case 5: // a new link
				w.Join(worker, places[worker])
				for which, c := range contents {
					if wanted[[2]int{worker, which}] {
						w.want(worker, c)
					}
				}
			default:
				w.step()
			}
		}
		w.finish()
		for pair := range wanted {
			for c, i := contents[pair[1]], 0; i < c.Pieces(); i++ {
				if !w.has[pair[0]][piece{c.Key(), i}] {
					t.Fatalf("seed %d: worker %d lacks piece %d of %d", seed, pair[0], i, c.Key())
				}
			}
		}
	}
}

func BenchmarkADatabaseForMany(b *testing.B) {
	for _, workers := range []int{30, 1000} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			for b.Loop() {
				w := newWorld(b, apart(workers)...)
				w.outcome = func(*Grant) (time.Duration, wire.Fault) { return 200 * time.Millisecond, 0 } // 1 Gbit/s
				w.allWant(content(1, 714)).finish()
				b.ReportMetric(float64(w.fromServer())/714, "copies")
				b.ReportMetric(w.now.Seconds(), "simulated-s")
			}
		})
	}
}
