package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"sheaf/internal/codec"
	"sheaf/internal/proc"
	"sheaf/internal/resident"
	"sheaf/internal/wire"
)

// This file keeps programs alive between calls. Each serves one attempt at a time, so that it can be
// limited, suspended and killed as any task is.

const (
	// residentLife is how long a program is kept without a call.
	residentLife = time.Minute
	// helloPatience is how long it may take to become ready.
	helloPatience = time.Minute
)

// program is a resident process, with its sandbox.
type program struct {
	key     string
	box     *sandbox
	process *proc.Process
	conn    net.Conn
	in      *cbor.Decoder
	out     [2]outlet
	cpu     time.Duration // that its earlier attempts have used
	expiry  *time.Timer
}

// outlet passes a program's output to its present attempt, up to that one's limit.
type outlet struct {
	mu   sync.Mutex
	to   io.Writer
	room int64
}

func (r *outlet) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := min(int64(len(p)), r.room); n > 0 {
		_, _ = r.to.Write(p[:n]) // a call's value is what counts
		r.room -= n
	}
	return len(p), nil
}

// attend directs the output to an attempt, or with nil to nowhere.
func (p *program) attend(a *attempt) {
	for stream := range p.out {
		r := &p.out[stream]
		r.mu.Lock()
		if r.to, r.room = nil, 0; a != nil {
			r.to, r.room = &a.streams[stream], a.Run.MaxOutput/2
		}
		r.mu.Unlock()
	}
}

func (w *Worker) dismiss(p *program) {
	if p.conn != nil {
		_ = p.conn.Close()
	}
	if p.process != nil {
		p.process.Do(proc.Kill)
		<-p.process.Done()
	}
	p.box.remove(w.config.Log)
}

// programs are those that wait for calls, the longest idle first.
type programs struct {
	mu   sync.Mutex
	idle []*program
}

// programKey is the same for the attempts that one process can serve, which are all one user's.
func programKey(a *attempt) string {
	return fmt.Sprintf("%q %v %q %v %q %v %v", a.Run.Signature.User, a.account, a.Run.CommonLists(), a.Run.Command[0], a.Run.Env, a.Run.Needs, a.GPUs)
}

// wake takes an idle program that can serve an attempt, if there is one.
func (w *Worker) wake(key string) *program {
	for {
		found := w.takePrograms(1, func(p *program) bool { return p.key == key })
		if len(found) == 0 {
			return nil
		}
		select {
		case <-found[0].process.Done():
			w.dismiss(found[0])
		default:
			return found[0]
		}
	}
}

// takePrograms takes up to so many of the idle programs that meet a condition, the latest first.
func (w *Worker) takePrograms(most int, meets func(*program) bool) (taken []*program) {
	ps := &w.programs
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for i := len(ps.idle) - 1; i >= 0 && len(taken) < most; i-- {
		if p := ps.idle[i]; meets(p) {
			p.expiry.Stop()
			taken, ps.idle = append(taken, p), slices.Delete(ps.idle, i, i+1)
		}
	}
	return taken
}

// dismissPrograms ends the idle programs that meet a condition.
func (w *Worker) dismissPrograms(meets func(*program) bool) {
	var all sync.WaitGroup
	for _, p := range w.takePrograms(math.MaxInt, meets) {
		all.Go(func() { w.dismiss(p) })
	}
	all.Wait()
}

func everyProgram(*program) bool { return true }

// park keeps a program for later calls. No more wait than the worker has slots.
func (w *Worker) park(p *program) {
	ps := &w.programs
	ps.mu.Lock()
	p.expiry = time.AfterFunc(residentLife, func() { w.dismissPrograms(func(other *program) bool { return other == p }) })
	ps.idle = append(ps.idle, p)
	oldest, crowded := ps.idle[0], len(ps.idle) > w.slots
	if ps.mu.Unlock(); crowded {
		w.dismissPrograms(func(other *program) bool { return other == oldest })
	}
}

// launch starts an attempt's program. If that fails, it returns the attempt's result instead.
func (w *Worker) launch(a *attempt) (p *program, failure wire.Result) {
	p = &program{key: programKey(a)}
	var err error
	if p.box, err = w.openSandbox(a); err == nil {
		err = p.box.lend()
	}
	if err != nil || a.stopped() {
		w.dismiss(p)
		return nil, w.unprepared(a, err)
	}
	begun := time.Now()
	err = w.greet(a, p)
	if a.waited += time.Since(begun); err == nil {
		return p, failure
	}
	w.dismiss(p)
	if a.stopped() {
		return nil, wire.Result{Outcome: wire.Returned}
	}
	return nil, notStarted(err.Error())
}

// greet runs a program, and waits until it is ready.
func (w *Worker) greet(a *attempt, p *program) error {
	dir, err := socketDir(a.account)
	if err != nil {
		return errors.New("the worker cannot make a socket: " + rootCause(err))
	}
	defer func() { _ = os.RemoveAll(dir) }()
	listener, err := new(net.ListenConfig).Listen(a.ctx, "unix", filepath.Join(dir, "calls"))
	if err != nil {
		return fmt.Errorf("the worker cannot make a socket: %w", err)
	}
	defer func() { _ = listener.Close() }()
	if socket := listener.Addr().String(); a.account != nil {
		if err := errors.Join(os.Chmod(socket, 0o600), os.Chown(socket, a.account.UID, a.account.GID), os.Chmod(dir, 0o711)); err != nil {
			return errors.New("the worker cannot make a socket: " + rootCause(err))
		}
	}

	command := w.command(a, p.box.dir, []string{filepath.Join(p.box.dir, resident.Path(a.expand(a.Run.Command)[0], runtime.GOOS, runtime.GOARCH))})
	command.TimeLimit, command.MaxOutput = 0, 1<<62
	command.Env = append(slices.DeleteFunc(command.Env, func(pair string) bool { // it serves many
		return slices.ContainsFunc([]string{"SHEAF_JOB=", "SHEAF_TASK=", "SHEAF_ITEM=", "SHEAF_ATTEMPT="}, func(name string) bool { return strings.HasPrefix(pair, name) })
	}), resident.Variable+"="+listener.Addr().String())
	p.attend(a)
	if p.process, err = w.pool.Start(command, [2]io.Writer{&p.out[0], &p.out[1]}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(a.ctx, helloPatience)
	defer cancel()
	go func() {
		select {
		case <-p.process.Done():
		case <-ctx.Done():
		}
		cancel()
		_ = listener.Close()
	}()
	var hello resident.Hello
	if p.conn, err = listener.Accept(); err == nil {
		conn := p.conn
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		p.in = codec.NewDecoder(conn)
		err = p.in.Decode(&hello)
	}
	switch {
	case err == nil && hello.Version > resident.Version:
		return fmt.Errorf("the program speaks version %d of the protocol for calls, and this worker %d: use a newer sheaf", hello.Version, resident.Version)
	case err == nil:
		return nil
	}
	p.process.Do(proc.Kill)
	if exit, _ := p.process.Wait(); exit.StartError != "" {
		return errors.New(exit.StartError)
	}
	return errors.New("the program did not begin to serve calls: skeleton.Run or skeleton.Serve must come first in its main")
}
