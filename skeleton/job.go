package skeleton

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/codec"
	"sheaf/internal/wait"
)

const (
	// A request holds up to maxCalls calls and maxBytes of arguments, or one larger call.
	maxCalls = 4096
	maxBytes = 4 << 20
	// retryPause comes between the tries of a request that the server cannot take for now.
	retryPause = 100 * time.Millisecond
	// farewell is how long the end of a run waits for the server to cancel calls.
	farewell = 5 * time.Second
	// maxStderr limits what an Error keeps of a process's stderr.
	maxStderr = 8 << 10
)

// job carries the calls of one function to a resident job, and their ends back. It has a
// goroutine each to send, receive and cancel, so that none holds up another.
type job struct {
	grid *grid
	f    *function
	// ctx ends with the run, or with an error that leaves the job of no use.
	ctx  context.Context
	fail context.CancelCauseFunc
	// These wake the sender and the canceller.
	toSend, toCancel chan struct{}

	mu sync.Mutex
	id int64
	// queue has the calls that are not sent yet, and sent the rest, by index, until they end.
	queue []*call
	sent  map[int64]*call
	// The server has the calls up to accepted. Those up to numbered are on their way.
	accepted, numbered int64
	// unwanted has the indexes of sent calls that are to be cancelled.
	unwanted []int64
	// moved is set by each call that ends.
	moved bool
}

type call struct {
	argument  []byte
	index     int64
	abandoned bool
	// end is set before done is closed.
	end  clientx.Return
	done chan struct{}
}

func newJob(g *grid, f *function) *job {
	j := &job{grid: g, f: f, sent: map[int64]*call{}, toSend: make(chan struct{}, 1), toCancel: make(chan struct{}, 1)}
	j.ctx, j.fail = context.WithCancelCause(g.ctx)
	return j
}

func (j *job) call(ctx context.Context, argument []byte) ([]byte, error) {
	if j.ctx.Err() != nil {
		return nil, context.Cause(j.ctx)
	}
	c := &call{argument: argument, done: make(chan struct{})}
	j.mu.Lock()
	j.queue = append(j.queue, c)
	j.mu.Unlock()
	wake(j.toSend)
	select {
	case <-c.done:
		return j.result(&c.end)
	case <-j.ctx.Done():
		return nil, context.Cause(j.ctx)
	case <-ctx.Done():
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if c.abandoned, c.argument = true, nil; j.sent[c.index] != nil {
		j.unwanted = append(j.unwanted, c.index)
		wake(j.toCancel)
	}
	return nil, context.Cause(ctx)
}

// crashed reports whether a call failed without an answer from the program.
func crashed(r *clientx.Return) bool { return r.State == client.Failed && len(r.Value) == 0 }

func (j *job) result(r *clientx.Return) ([]byte, error) {
	if r.State == client.Succeeded {
		return r.Value, nil
	}
	e := &Error{Function: j.f.name, Worker: r.Worker, Message: cmp.Or(r.Error, string(r.State))}
	var d details
	if crashed(r) {
		e.Stderr = string(r.Stderr[max(0, len(r.Stderr)-maxStderr):])
	} else if r.State == client.Failed && codec.Unmarshal(r.Value, &d) == nil {
		e.Message, e.Stack = d.Message, d.Stack
	}
	return nil, e
}

// run is the job's life, from its submission to the cancelling of what is left.
func (j *job) run() {
	var status *client.Job
	err := j.persist(j.ctx, func() (err error) {
		status, err = j.grid.client.Submit(j.ctx, j.grid.parcel.spec(j.f))
		return err
	})
	if err != nil {
		j.fail(j.f.blame(err))
		return
	}
	j.mu.Lock()
	j.id = status.ID
	j.mu.Unlock()
	for _, warning := range status.Warnings {
		j.grid.sayOnce(warning, "%s: %s", j.f.name, warning)
	}
	var loops sync.WaitGroup
	for _, loop := range []func() error{j.send, j.receive, j.cancel} {
		loops.Go(func() { j.fail(j.f.blame(loop())) })
	}
	loops.Wait()
	if len(j.sent) == 0 {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(j.ctx), farewell)
	defer stop()
	if err := j.cancelTasks(ctx, ""); err != nil {
		say("calls of %s may still be running (%v): end them with `sheaf cancel %d`", j.f.name, err, j.id)
	}
}

// persist repeats a request while the server cannot take it.
func (j *job) persist(ctx context.Context, request func() error) error {
	for {
		err := request()
		if !passing(err) {
			return err
		}
		if j.grid.noteDelay(err); !wait.For(ctx, retryPause) {
			return err
		}
	}
}

// send has one request out at a time, and gathers for the next the calls made meanwhile.
func (j *job) send() error {
	for j.await(j.toSend) {
		first, arguments := j.gather()
		if len(arguments) == 0 {
			continue
		}
		if err := j.persist(j.ctx, func() error { return clientx.Of(j.grid.client).AddCalls(j.ctx, j.id, first, arguments) }); err != nil {
			return err
		}
		j.mu.Lock()
		if j.accepted = j.numbered; len(j.unwanted) > 0 {
			wake(j.toCancel)
		}
		j.mu.Unlock()
	}
	return nil
}

// gather numbers the calls of the next request.
func (j *job) gather() (first int64, arguments [][]byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	first = j.numbered + 1
	for size := 0; len(j.queue) > 0; j.queue[0], j.queue = nil, j.queue[1:] {
		c := j.queue[0]
		if c.abandoned {
			continue
		}
		if size += len(c.argument); len(arguments) == maxCalls || size > maxBytes && len(arguments) > 0 {
			wake(j.toSend)
			break
		}
		j.numbered++
		arguments = append(arguments, c.argument)
		c.index, c.argument = j.numbered, nil
		j.sent[c.index] = c
	}
	return first, arguments
}

func (j *job) receive() error {
	for r, err := range clientx.Of(j.grid.client).Returns(j.ctx, j.id) {
		if err != nil {
			return err
		}
		j.mu.Lock()
		c := j.sent[r.Index]
		delete(j.sent, r.Index)
		j.moved = true
		j.mu.Unlock()
		if c == nil {
			continue
		}
		// An abandoned call may carry the output of others in its batch.
		if len(r.Stdout) > 0 {
			_, _ = stdout.Write(r.Stdout)
		}
		if len(r.Stderr) > 0 && !crashed(&r) {
			_, _ = stderr.Write(r.Stderr)
		}
		c.end = r
		close(c.done)
	}
	return nil
}

// cancel takes back the calls that nobody waits for, once the server has them.
func (j *job) cancel() error {
	for j.await(j.toCancel) {
		j.mu.Lock()
		slices.Sort(j.unwanted)
		n, _ := slices.BinarySearch(j.unwanted, j.accepted+1)
		indexes := j.unwanted[:n:n]
		j.unwanted = j.unwanted[n:]
		j.mu.Unlock()
		for some := range slices.Chunk(indexes, maxCalls) {
			if err := j.cancelTasks(j.ctx, selection(some)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *job) cancelTasks(ctx context.Context, tasks string) error {
	return j.persist(ctx, func() error {
		_, err := j.grid.client.Cancel(ctx, j.id, tasks)
		return err
	})
}

// selection writes sorted indexes as ranges.
func selection(indexes []int64) string {
	var ranges []string
	for len(indexes) > 0 {
		n := 1
		for n < len(indexes) && indexes[n] == indexes[n-1]+1 {
			n++
		}
		ranges = append(ranges, fmt.Sprintf("%d-%d", indexes[0], indexes[n-1]))
		indexes = indexes[n:]
	}
	return strings.Join(ranges, ",")
}

// stalled reports whether calls are out, and none has ended since it was last asked.
func (j *job) stalled() (id int64, stalled bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	stalled, j.moved = len(j.sent) > 0 && !j.moved && j.ctx.Err() == nil, false
	return j.id, stalled
}

func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// await reports whether the signal came before the job's end.
func (j *job) await(signal <-chan struct{}) bool {
	select {
	case <-signal:
	case <-j.ctx.Done():
	}
	return j.ctx.Err() == nil
}
