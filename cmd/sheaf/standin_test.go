//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nkeys"

	"sheaf/internal/bus"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
	"sheaf/policy"
)

// The pauses between a real worker's attempts to connect.
const (
	shortestRedial = 50 * time.Millisecond
	longestRedial  = 2 * time.Second
)

// standIn is a worker whose tasks only take time. A server cannot tell it from a real one: it has its
// own key and connection, and package state makes its decisions. It has no files and no processes.
type standIn struct {
	name     string
	taskTime time.Duration
	key      nkeys.KeyPair
	token    trust.Token
	epoch    time.Time

	mu    sync.Mutex
	state *state.Worker
	timer *time.Timer
	conn  *bus.Conn // nil while it has none
	// running has the attempts that have started and not ended.
	running map[wire.AttemptID]pretence
	// links counts the connections on which the server has answered, and counted is the last of them.
	links   int
	counted *bus.Conn
	started int // attempts
	stopped bool
	// failing, unless it is 0, divides the indices of the tasks that fail.
	failing int64
}

// pretence takes the place of a process.
type pretence struct {
	index int64
	began time.Duration
	ends  *time.Timer
}

func newStandIn(name string, slots int, taskTime time.Duration) *standIn {
	w := &standIn{name: name, taskTime: taskTime, epoch: time.Now(), running: map[wire.AttemptID]pretence{}}
	w.state = state.New(wire.Machine{
		Host: "host-of-" + name, Hostname: name + ".example.org", OS: "linux", Arch: "amd64", UID: "1000", Version: "stand-in",
		Capacity: policy.Resources{CPUs: slots, Memory: 64 << 30}, Cores: slots, Cache: 32 << 20, Benchmark: 1,
	}, rand.Uint64())
	w.state.SetVitals(wire.Vitals{FreeMemory: 60 << 30, FreeDisk: 1 << 40, Load: 0.5, Room: &spec.Bulk{Cache: 1 << 39, Disk: 1 << 40}}, false)
	return w
}

// join makes a key, and has the server bind the name to it.
func (w *standIn) join(ctx context.Context, join trust.Token) (err error) {
	if w.key, err = nkeys.CreateUser(); err != nil {
		return err
	}
	application, err := trust.NewApplication(w.name, w.key, join.Pin, wire.Protocol)
	if err != nil {
		return err
	}
	api := rest.NewClient(join, nil, func(r rest.Refusal) error { return errors.New(r.Message) })
	defer api.Close()
	admission, err := rest.Call[trust.Admission](ctx, api, rest.Request{Method: http.MethodPost, Path: "/v1/workers", JSON: application})
	if err == nil {
		w.token, err = trust.ParseToken(admission.Token)
	}
	return err
}

// work stays connected until ctx ends.
func (w *standIn) work(ctx context.Context) {
	w.timer = time.AfterFunc(time.Hour, func() { w.update(func(time.Duration) {}) })
	defer w.update(func(time.Duration) { w.stopped = true })
	for delay := shortestRedial; ctx.Err() == nil; delay = min(2*delay, longestRedial) {
		if w.converse(ctx) == nil {
			delay = shortestRedial
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay/2 + rand.N(delay/2)):
		}
	}
}

// converse makes a connection, and returns once that has ended.
func (w *standIn) converse(ctx context.Context) error {
	socket, err := w.token.Dial(ctx, bus.Protocol)
	if err != nil {
		return err
	}
	conn, err := bus.Connect(ctx, socket, w.name, w.key, w.receive)
	if err != nil {
		return err
	}
	defer conn.Close()
	w.update(func(time.Duration) {
		w.conn = conn
		w.state.Relink()
	})
	defer w.update(func(time.Duration) { w.conn = nil })
	select {
	case <-conn.Closed():
	case <-ctx.Done():
	}
	return nil
}

func (w *standIn) receive(down *wire.Down) {
	w.update(func(now time.Duration) {
		if down.Orders != nil {
			w.state.Orders(now, down.Orders)
		}
		if w.conn == nil {
			return
		}
		if w.state.Linked() && w.counted != w.conn {
			w.links, w.counted = w.links+1, w.conn
		}
		if down.Question != nil {
			w.conn.Send(&wire.Up{Answer: &wire.Answer{ID: down.Question.ID}})
		}
	})
}

// update applies an event to the state, and does what follows from it. As in a real worker, the end of
// each attempt is an event of its own, however short the attempt is.
func (w *standIn) update(event func(now time.Duration)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	clock := time.Now()
	now := clock.Sub(w.epoch)
	if event(now); w.stopped {
		w.timer.Stop()
		return
	}
	actions := w.state.Step(now)
	for _, a := range actions.Start {
		w.started++
		w.running[a.Attempt] = pretence{a.Index, now, time.AfterFunc(w.taskTime, func() { w.finish(a.Attempt, wire.Succeeded) })}
	}
	for _, stop := range actions.Stop {
		if w.running[stop.Attempt].ends.Stop() {
			go w.finish(stop.Attempt, stop.Outcome)
		}
	}
	if report := actions.Report; report != nil && w.conn != nil {
		if report.Vitals != nil {
			report.Vitals.Clock = clock.UnixMicro()
		}
		w.conn.Send(&wire.Up{Report: report})
	}
	w.timer.Reset(max(w.state.Deadline(), now) - now)
}

func (w *standIn) finish(id wire.AttemptID, outcome wire.Outcome) {
	w.update(func(now time.Duration) {
		p := w.running[id]
		result := wire.Result{Attempt: id, Outcome: outcome, Duration: now - p.began, CPU: time.Millisecond, PeakMemory: 2 << 20}
		if outcome == wire.Succeeded && w.failing > 0 && p.index%w.failing == 0 {
			result.Outcome, result.ExitCode = wire.Failed, 1
			result.Stderr.Data = fmt.Appendf(nil, "simulate: case %d does not converge\n", p.index)
		}
		delete(w.running, id)
		w.state.Exited(now, id)
		w.state.Finished(now, result)
	})
}

// takeFromNow changes how long tasks take. Those that are running end at random within that time.
func (w *standIn) takeFromNow(taskTime time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taskTime = taskTime
	for _, p := range w.running {
		if p.ends.Stop() {
			p.ends.Reset(rand.N(taskTime + 1))
		}
	}
}

func (w *standIn) failEvery(n int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failing = n
}

func (w *standIn) counts() (links, started int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.links, w.started
}
