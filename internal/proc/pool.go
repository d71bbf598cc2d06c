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
	owner  string
	cgroup string

	mu      sync.Mutex
	idle    []*keeper
	started int
	running sync.WaitGroup
}

// NewPool returns a pool. The owner is a word that stays the same across
// restarts of one worker and differs from that of any other.
func NewPool(owner string) *Pool { return &Pool{owner: owner} }

// KillLeftovers kills what an earlier pool of the same owner left running.
// Call it before the first Run.
func (p *Pool) KillLeftovers() { killMarked(p.owner + "/") }

// UseCgroups has memory limits enforced by the kernel, if the system lets this
// process make cgroups, and reports whether it does. Otherwise they are enforced by
// watching. With rearrange, the process may move itself into a cgroup below its own.
func (p *Pool) UseCgroups(rearrange bool) bool {
	p.cgroup = findCgroup(rearrange)
	return p.cgroup != ""
}

// Run runs a command until all its processes are gone, and writes its stdout and
// stderr to out. When ctx ends the command is stopped.
func (p *Pool) Run(ctx context.Context, command Command, out [2]io.Writer) (Exit, error) {
	process, err := p.Start(command, out)
	if err != nil {
		return Exit{}, err
	}
	defer context.AfterFunc(ctx, func() { process.Do(Stop) })()
	return process.Wait()
}

// Start is Run without the waiting.
func (p *Pool) Start(command Command, out [2]io.Writer) (*Process, error) {
	if command.MaxMemory > 0 {
		command.Cgroup = p.cgroup
	}
	k, id, err := p.take(command)
	if err != nil {
		return nil, fmt.Errorf("starting a keeper process: %w", err)
	}
	process := &Process{keeper: k, id: id, done: make(chan struct{}), statuses: make(chan reply, 1)}
	p.running.Go(func() {
		defer close(process.done)
		if !process.collect(out) {
			k.close()
			killMarked(k.mark)
			removeCgroup(p.cgroup, k.process.Process.Pid)
			process.err = fmt.Errorf("the task's keeper process died (%s)", k.process.ProcessState)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, k)
	})
	return process, nil
}

// take sends the command to an idle keeper, or else to a new one.
func (p *Pool) take(command Command) (*keeper, uint64, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			break
		}
		k := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		p.mu.Unlock()
		if id, err := k.begin(command); err == nil {
			return k, id, nil
		}
		k.close() // it was killed while it was idle
	}
	p.started++
	mark := fmt.Sprintf("%s/%d/", p.owner, p.started)
	p.mu.Unlock()
	k, err := startKeeper(mark)
	if err != nil {
		return nil, 0, err
	}
	id, err := k.begin(command)
	if err != nil {
		k.close()
	}
	return k, id, err
}

// Close waits for the commands that are running, and ends the keepers.
func (p *Pool) Close() {
	p.running.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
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
	sent     uint64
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

// send numbers a request and sends it.
func (k *keeper) send(r request) (uint64, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sent++
	r.ID = k.sent
	return r.ID, k.requests.Encode(r)
}

func (k *keeper) begin(command Command) (uint64, error) {
	command.Env = append(slices.Clip(command.Env), markVariable+"="+k.mark)
	return k.send(request{Command: &command})
}

func (k *keeper) close() {
	_ = k.stdin.Close()
	_ = k.process.Wait()
}
