package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// This file gives the simulation's jobs inputs, and its machines caches.

func testContent(id int, size int64, pieces int) spec.Content {
	return spec.Content{Blob: fmt.Sprintf("%016x%048x", id, 0), Size: size, Segments: pieces}
}

// dataset is a job's inputs. Its tasks take the shards in turn.
type dataset struct{ common, shards []spec.Content }

func (d dataset) of(task uint32) []spec.Content {
	if len(d.shards) == 0 {
		return d.common
	}
	return append(slices.Clone(d.common), d.shards[int(task)%len(d.shards)])
}

func (d dataset) attach(job *spec.Job) {
	for _, c := range d.common {
		job.Run.Inputs, job.Run.Bulk = "common", job.Run.Bulk.With(c.Size)
	}
	for task := uint32(0); len(d.shards) > 0 && task < job.Sources.Count(); task++ {
		if size := d.shards[int(task)%len(d.shards)].Size; task == 0 || size < job.LeastOwn {
			job.Run.Inputs, job.TaskInputs, job.LeastOwn = "common", "own", size
		}
	}
}

func (d dataset) describe(job *spec.Job) (in Inputs) {
	in.SetCommon(d.common)
	for task := uint32(0); len(d.shards) > 0 && task < job.Sources.Count(); task++ {
		own := d.of(task)[len(d.common):]
		in.AddTask(own, own[0].Size)
	}
	return in
}

func (w *world) inventInputs(job *spec.Job) {
	var d dataset
	content := func() spec.Content {
		id := 1 + w.data.IntN(6)
		return testContent(id, int64(id*id)*20<<20, 1+id%3*id)
	}
	if w.data.IntN(4) == 0 {
		d.common = append(d.common, content())
	}
	for range pick(w.data, 0, 0, 0, 0, 1, 4) {
		d.shards = append(d.shards, content())
	}
	d.attach(job)
	w.datasets[job.Typed[0]] = d
}

// store is a machine's cache, which outlives its worker.
type store struct {
	pieces map[spec.Content]uint64
	room   *spec.Bulk
	// staging has the attempts that wait for inputs, and link counts the worker's links.
	staging map[wire.AttemptID]*staging
	link    int
}

type staging struct {
	*state.Attempt
	then func()
}

func (m *machine) whole(c spec.Content) bool { return m.pieces[c] == 1<<c.Pieces()-1 }

func (m *machine) needs(a *state.Attempt) []spec.Content {
	return m.datasets[m.specs[a.Job].Typed[0]].of(a.Position)
}

// stage calls then once an attempt has its inputs. It is nil for one that is queued.
func (m *machine) stage(a *state.Attempt, then func()) {
	var size int64
	for _, c := range m.needs(a) {
		size += c.Size
	}
	if m.room != nil && size > m.room.Cache {
		if m.seen["refused"]++; then != nil { // only while the server does not know the sizes
			run := m.state
			run.SetVitals(wire.Vitals{Room: m.room, Crowded: []spec.Bulk{a.Run.Bulk}}, true)
			m.after(10*time.Second, func() { run.SetVitals(wire.Vitals{Room: m.room}, true) })
			m.exitAfter(100*time.Millisecond, wire.Result{Attempt: a.Attempt, Outcome: wire.Returned})
		}
		return
	}
	m.staging[a.Attempt] = &staging{a, then}
	m.want(a)
	run := m.state
	m.after(0, func() { m.update(run, m.release) })
}

func (m *machine) want(a *state.Attempt) {
	for _, c := range m.needs(a) {
		if !m.whole(c) {
			m.state.Want(wire.Want{Attempt: a.Attempt, Content: c, Have: []uint64{m.pieces[c]}})
		}
	}
}

func (m *machine) release() {
	for _, id := range slices.Sorted(maps.Keys(m.staging)) {
		s := m.staging[id]
		if slices.ContainsFunc(m.needs(s.Attempt), func(c spec.Content) bool { return !m.whole(c) }) {
			continue
		}
		if delete(m.staging, id); s.then == nil {
			m.seen["fetched ahead"]++
			m.state.FetchedAhead(m.now, id)
		} else {
			m.state.Staged(m.now, id, true)
			s.then()
		}
	}
}

// reannounce tells a new link all that is held and wanted.
func (m *machine) reannounce() {
	m.link++
	for c := range m.pieces {
		if m.whole(c) {
			m.state.Cached([]spec.Key{c.Key()}, nil)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.staging)) {
		m.want(m.staging[id].Attempt)
	}
}

func (m *machine) fetch(g wire.Grant) {
	run, link := m.state, m.link
	m.after(between(m.data, time.Millisecond, 300*time.Millisecond)*m.slowness, func() {
		m.update(run, func() {
			f := wire.Fetched{Grant: g.ID}
			if g.Source != "" {
				m.seen["from a peer"]++
				source := m.machines[slices.IndexFunc(m.machines, func(other *machine) bool { return other.name == g.Source })]
				switch {
				case source.state == nil || m.now < source.cutUntil:
					f.Fault = wire.Unreachable
				case m.now < source.brokenUntil:
					f.Fault = wire.Corrupt
				case source.pieces[g.Content]>>g.Pieces[0]&1 == 0:
					m.fail("%s is sent to %s for a piece that was never there", m.name, g.Source)
				}
			}
			if f.Fault != 0 {
				m.seen["bad peer"]++
			} else {
				m.pieces[g.Content] |= 1 << g.Pieces[0]
				f.Pieces, f.Bytes = 1, g.Content.Size/int64(g.Content.Pieces())
			}
			if m.link == link {
				run.Fetched(f)
			}
			if m.whole(g.Content) {
				run.Cached([]spec.Key{g.Content.Key()}, nil)
			}
			m.release()
		})
	})
}
