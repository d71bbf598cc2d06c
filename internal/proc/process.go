package proc

import (
	"io"
	"sync"
)

// Process is a command that has been handed to a keeper. It is safe for concurrent use.
type Process struct {
	keeper *keeper
	id     uint64
	done   chan struct{}
	exit   Exit
	err    error

	asking   sync.Mutex
	statuses chan reply
}

// Done is closed when all the command's processes are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the command ended. An error means that output could not be
// written, or that the keeper failed.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Do carries out an operation. After the command's end it does nothing.
func (p *Process) Do(op Op) Status { return p.ask(request{Op: op}) }

// Signal sends a signal, named as in "USR1", to the command's first process. A TERM
// goes to all of them.
func (p *Process) Signal(name string) { p.ask(request{Op: signalOp, Signal: name}) }

// SignalAll sends a signal to all its processes.
func (p *Process) SignalAll(name string) { p.ask(request{Op: broadcastOp, Signal: name}) }

func (p *Process) ask(r request) Status {
	p.asking.Lock()
	defer p.asking.Unlock()
	r.Run = p.id
	id, _ := p.keeper.send(r) // collect notices a keeper that has died
	for {
		select {
		case answer := <-p.statuses:
			if answer.ID == id {
				return *answer.Status
			}
		case <-p.done:
			return Status{}
		}
	}
}

// collect copies output until the command ends, and reports whether the keeper lives.
func (p *Process) collect(out [2]io.Writer) bool {
	for {
		var r reply
		switch {
		case p.keeper.replies.Decode(&r) != nil:
			return false
		case r.Exit != nil:
			p.exit = *r.Exit
			return true
		case r.Status != nil:
			select {
			case <-p.statuses: // an answer that nobody waited for
			default:
			}
			p.statuses <- r
		case p.err == nil:
			if _, p.err = out[r.Stream].Write(r.Data); p.err != nil {
				go p.Do(Stop)
			}
		}
	}
}
