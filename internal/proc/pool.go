package proc

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"sheaf/internal/codec"
)

// Pool runs commands under keepers, which it starts as they are needed.
type Pool struct {
	owner string

	mu      sync.Mutex
	idle    []*keeper
	started int
}

// NewPool returns a pool. The owner is a word that stays the same across
// restarts of one worker and differs from that of any other.
func NewPool(owner string) *Pool { return &Pool{owner: owner} }

// KillLeftovers kills what an earlier pool of the same owner left running.
// Call it before the first Run.
func (p *Pool) KillLeftovers() { killMarked(p.owner + "/") }

// Run runs a command until all its processes are gone, and writes its stdout and
// stderr to out. When ctx ends the command is stopped. An error means that
// output could not be written or that the keeper failed.
func (p *Pool) Run(ctx context.Context, command Command, out [2]io.Writer) (Exit, error) {
	k, err := p.take(command)
	if err != nil {
		return Exit{}, fmt.Errorf("starting a keeper process: %w", err)
	}
	stopped := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		k.stop()
		close(stopped)
	})
	exit, err := k.collect(out)
	if !cancel() {
		<-stopped // so that the order cannot reach the keeper's next command
	}
	if exit == nil {
		k.close()
		killMarked(k.mark)
		return Exit{}, fmt.Errorf("the task's keeper process died (%s)", k.process.ProcessState)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, k)
	return *exit, err
}

// take sends the command to an idle keeper, or else to a new one.
func (p *Pool) take(command Command) (*keeper, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			break
		}
		k := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		p.mu.Unlock()
		if k.send(command) == nil {
			return k, nil
		}
		k.close() // it was killed while it was idle
	}
	p.started++
	mark := fmt.Sprintf("%s/%d/", p.owner, p.started)
	p.mu.Unlock()
	k, err := startKeeper(mark)
	if err != nil {
		return nil, err
	}
	if err := k.send(command); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

// Close ends the keepers. No Run may be under way.
func (p *Pool) Close() {
	var wg sync.WaitGroup
	for _, k := range p.idle {
		wg.Go(k.close)
	}
	wg.Wait()
	p.idle = nil
}

// keeper is the worker's handle on a keeper process.
type keeper struct {
	process *exec.Cmd
	mark    string
	stdin   io.Closer
	replies *cbor.Decoder

	mu       sync.Mutex
	requests *cbor.Encoder
}

func startKeeper(mark string) (*keeper, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	// One thread is all that a keeper needs, and more only cost wake-ups.
	env := append(os.Environ(), "GOMAXPROCS=1")
	process := &exec.Cmd{Path: self, Args: []string{keeperName}, Env: env, Stderr: os.Stderr, SysProcAttr: detached()}
	stdin, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &keeper{process: process, mark: mark, stdin: stdin, requests: codec.NewEncoder(stdin), replies: codec.NewDecoder(stdout)}, nil
}

func (k *keeper) send(command Command) error {
	command.Env = append(slices.Clip(command.Env), markVariable+"="+k.mark)
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.requests.Encode(request{Command: &command})
}

// stop needs no error: collect notices a keeper that has died.
func (k *keeper) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = k.requests.Encode(request{})
}

// collect copies output until the command ends. The exit is nil if the keeper
// died.
func (k *keeper) collect(out [2]io.Writer) (exit *Exit, writeErr error) {
	for {
		var r reply
		if k.replies.Decode(&r) != nil || r.Exit != nil {
			return r.Exit, writeErr
		}
		if writeErr == nil {
			if _, writeErr = out[r.Stream].Write(r.Data); writeErr != nil {
				k.stop()
			}
		}
	}
}

func (k *keeper) close() {
	_ = k.stdin.Close()
	_ = k.process.Wait()
}
