//go:build unix

package proc

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// tree is a command's process and all that descend from it.
type tree struct {
	root     int
	rootRuns atomic.Bool
}

var devNull = sync.OnceValues(func() (*os.File, error) { return os.Open(os.DevNull) })

func startTree(c *Command, stdout, stderr *os.File) (*tree, error) {
	file, streams, release, err := c.prepare([2]*os.File{stdout, stderr})
	defer release()
	if err != nil {
		return nil, err
	}
	stdin, err := devNull()
	if err != nil {
		return nil, err
	}
	attr := &syscall.ProcAttr{Env: c.Env, Files: []uintptr{stdin.Fd(), streams[0].Fd(), streams[1].Fd()}, Sys: taskAttributes(c.Nice > 0)}
	attr.Sys.Credential = c.Account.credential()
	c.Account.lend(stdout, stderr)
	pid, err := whenClosed(func() (int, error) { return syscall.ForkExec(file, c.Args, attr) })
	if errors.Is(err, syscall.ENOEXEC) && isScript(file) {
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", file}, c.Args[1:]...), attr)
	}
	t := &tree{root: pid}
	t.rootRuns.Store(true)
	return t, err
}

// whenClosed starts a program that may have just been written. If the worker forked meanwhile, its child has
// the file open for writing until it has itself become another program, and the system refuses to run it.
func whenClosed[T any](start func() (T, error)) (T, error) {
	for deadline := time.Now().Add(Grace); ; time.Sleep(2 * time.Millisecond) {
		if started, err := start(); !errors.Is(err, syscall.ETXTBSY) || time.Now().After(deadline) {
			return started, err
		}
	}
}

// openToAppend fails, and does not wait, at a named pipe that nobody reads.
func openToAppend(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_CLOEXEC|unix.O_NOCTTY|unix.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), path), err
}

// wait returns when every process is gone. It calls outlived if some remain
// after the root.
func (t *tree) wait(outlived func()) Exit {
	var exit Exit
	options := 0
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, options, &usage)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil && t.hasUnadopted():
			outlived()
			time.Sleep(20 * time.Millisecond)
			continue
		case err != nil:
			return exit
		case pid == 0:
			outlived()
			options = 0
			continue
		case pid == t.root:
			options = syscall.WNOHANG
			t.rootRuns.Store(false)
			if exit.Code = status.ExitStatus(); status.Signaled() {
				exit.Code, exit.Signal = 128+int(status.Signal()), unix.SignalName(status.Signal())
			}
		}
		exit.CPU += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		exit.PeakMemory = max(exit.PeakMemory, int64(usage.Maxrss)*maxrssUnit) //nolint:unconvert // 32 bits on some platforms
	}
}

func (t *tree) pid() int { return t.root }

// members lists the tree's processes.
func (*tree) members() []int { return descendants(os.Getpid()) }

func (t *tree) terminate() { t.signalAll(syscall.SIGTERM, syscall.SIGCONT) }
func (t *tree) kill()      { t.signalAll(syscall.SIGKILL) }
func (t *tree) thaw()      { t.signalAll(syscall.SIGCONT) }

// freeze returns once every process has stopped, so that none is in the middle of a
// write. One that is stuck in the kernel is not waited for long.
func (t *tree) freeze() {
	for range 200 {
		if t.signalAll(syscall.SIGSTOP); !slices.ContainsFunc(t.members(), awake) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// signal sends a signal to the first process, since any other would die of it. A
// SIGTERM is for all.
func (t *tree) signal(name string) {
	if signal := unix.SignalNum("SIG" + name); signal == syscall.SIGTERM {
		t.terminate()
	} else if t.rootRuns.Load() {
		_ = syscall.Kill(t.root, signal)
	}
}

func (t *tree) broadcast(name string) { t.signalAll(unix.SignalNum("SIG" + name)) }

// signalAll sends each process each signal once.
func (t *tree) signalAll(signals ...syscall.Signal) {
	targets := slices.DeleteFunc(t.members(), func(pid int) bool {
		group, err := syscall.Getpgid(pid)
		return err != nil || group == t.root
	})
	for _, signal := range signals {
		for _, pid := range append(targets, -t.root) {
			_ = syscall.Kill(pid, signal) // it may be gone already
		}
	}
}

// killMarked kills the processes whose mark starts with the prefix.
func killMarked(prefix string) {
	marked := func(pair string) bool { return strings.HasPrefix(pair, markVariable+"="+prefix) }
	for deadline, again := time.Now().Add(Grace), true; again && time.Now().Before(deadline); runtime.Gosched() {
		again = false
		pids, _ := process.Pids()
		for _, pid := range pids {
			if env, _ := (&process.Process{Pid: pid}).Environ(); slices.ContainsFunc(env, marked) {
				again = syscall.Kill(int(pid), syscall.SIGKILL) == nil || again
			}
		}
	}
}

// detached keeps the terminal's signals from a keeper.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func sameVariable(a, b string) bool { return a == b }
