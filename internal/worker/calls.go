package worker

import (
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/proc"
	"sheaf/internal/resident"
	"sheaf/internal/rest"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// call runs an attempt's calls in a resident program.
func (w *Worker) call(a *attempt) wire.Result {
	request, err := w.fetchArguments(a)
	if err != nil {
		return w.unprepared(a, err)
	}
	p := w.wake(programKey(a))
	if p == nil {
		var failure wire.Result
		if p, failure = w.launch(a); p == nil {
			return failure
		}
	} else {
		a.endEarly()
		if w.update(func(now time.Duration) { w.state.Staged(now, a.id(), true) }); a.stopped() {
			w.park(p)
			return wire.Result{Outcome: wire.Returned}
		}
	}
	p.attend(a)
	s := &supervisor{attempt: a, process: p.process}
	result, sound := s.exchange(p, request)
	if p.attend(nil); sound && s.done == (orders{}) {
		w.park(p)
	} else {
		w.dismiss(p)
	}
	return result
}

func (w *Worker) fetchArguments(a *attempt) (resident.Request, error) {
	request := resident.Request{Function: a.expand(a.Run.Command)[1], Arguments: make([][]byte, len(a.Batch))}
	for i, item := range a.Batch {
		if request.Arguments[i] = item.Call.Data; item.Call.Blob == "" {
			continue
		}
		route := rest.Request{Method: http.MethodGet, Path: attemptPath(a.id()) + "/argument", Query: url.Values{"place": {strconv.Itoa(i)}}}
		err := w.download(a.ctx, route, func(body io.Reader) (err error) {
			request.Arguments[i], err = io.ReadAll(body)
			return err
		})
		if a.fetched.fromServer.Add(item.Call.Size); err != nil {
			return request, fmt.Errorf("an argument: %w", err)
		}
	}
	return request, nil
}

// answers is what a program has replied to a request.
type answers struct {
	parts []wire.Part
	// broken is set if it did not reply to all, and unkept if the worker could not keep a value.
	broken, unkept error
}

func (p *program) ask(request resident.Request, values io.Writer) (got answers) {
	got.broken = codec.NewEncoder(p.conn).Encode(request)
	for got.broken == nil && got.unkept == nil && len(got.parts) < len(request.Arguments) {
		var reply resident.Reply
		if got.broken = p.in.Decode(&reply); len(reply.Value) > resident.MaxValue {
			reply = resident.Reply{Error: fmt.Sprintf("its value is over the limit of %d MiB", resident.MaxValue>>20)}
		}
		_, got.unkept = values.Write(reply.Value)
		got.parts = append(got.parts, wire.Part{Size: int64(len(reply.Value)), Sum: crc32.ChecksumIEEE(reply.Value), Error: clip(reply.Error)})
	}
	return got
}

// exchange attends to a program while it answers a request, and reports whether it can take another.
func (s *supervisor) exchange(p *program, request resident.Request) (result wire.Result, sound bool) {
	answered := make(chan answers, 1)
	go func() { answered <- p.ask(request, &s.streams[outputs]) }()
	got, ran, timedOut := s.awaitAnswers(p, answered)
	switch {
	case got.unkept != nil:
		return wire.Result{Outcome: wire.WorkerError, Error: got.unkept.Error(), Duration: ran}, false
	case got.broken == nil:
		status := s.process.Do(proc.Inspect) // which the last output precedes
		result = wire.Result{Outcome: wire.Succeeded, Duration: ran, CPU: max(status.CPU-p.cpu, 0), Parts: got.parts}
		p.cpu = status.CPU
		return result, status.PID != 0 && !timedOut
	}
	defer time.AfterFunc(proc.Grace, func() { s.process.Do(proc.Kill) }).Stop()
	exit, err := s.process.Wait()
	if exit.Duration, exit.CPU = ran, max(exit.CPU-p.cpu, 0); err != nil {
		return wire.Result{Outcome: wire.WorkerError, Error: err.Error(), Duration: ran}, false
	} else if timedOut {
		exit.Cause = proc.TimeLimit
	}
	if result = s.interpret(exit); result.Outcome == wire.Succeeded || result.Error == "" && result.Outcome == wire.Failed {
		result.Outcome, result.Error = wire.Failed, fmt.Sprintf("the program exited with %d during the call", exit.Code)
	}
	return result, false
}

// awaitAnswers obeys orders and keeps the time limit meanwhile. Time stands still while the attempt is suspended.
func (s *supervisor) awaitAnswers(p *program, answered <-chan answers) (got answers, ran time.Duration, timedOut bool) {
	limit, ended := s.Run.LimitFor(len(s.Batch)), s.process.Done()
	for done := false; !done; {
		var late <-chan time.Time
		since, running := time.Now(), s.done.yield != state.Suspend
		if limit > 0 && running && !timedOut {
			late = time.After(limit - ran)
		}
		select {
		case got = <-answered:
			done = true
		case <-s.nudge:
			s.obey()
		case <-late:
			timedOut = true
			s.process.Do(proc.Kill)
		case <-ended: // a process outside its tree may hold the connection
			_, ended = p.conn.SetDeadline(time.Now().Add(time.Second)), nil
		}
		if running {
			ran += time.Since(since)
		}
	}
	return got, ran, timedOut
}
