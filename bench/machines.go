//go:build linux

package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"sheaf/internal/wait"
)

// setups has the network's script and each tool's configuration.
//
//go:embed setups
var setups embed.FS

// head is the host of schedulers and clients. Workers are on node1, node2 and so on.
const head = "head"

// ownProcesses has unshare start a program whose descendants all die with unshare itself.
var ownProcesses = []string{"--pid", "--fork", "--kill-child", "--mount-proc"}

func makeNetwork(ctx context.Context, dir string) error {
	if err := os.CopyFS(dir, setups); err != nil {
		return err
	}
	_, err := (&site{ctx: ctx, dir: dir}).output("sh", "setups/network.sh", strconv.Itoa(poolSize))
	return err
}

// site is a head and some nodes, with an empty directory that they share, for one tool in one case.
type site struct {
	ctx          context.Context
	dir          string
	nodes, slots int
	env          []string

	// scheduler is the program that holds the queue.
	scheduler *exec.Cmd
	workers   []*exec.Cmd
	started   []*exec.Cmd
}

func (s *site) setup(name string) string { return filepath.Join(s.dir, "..", "setups", name) }

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, append(os.Environ(), s.env...), time.Second
	return cmd
}

// output runs a program on the head.
func (s *site) output(args ...string) (string, error) {
	cmd := s.command(args...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", args[0], err, complaints.String())
	}
	return strings.TrimSpace(string(out)), err
}

// on prepares a program for a host. Killing it kills all that it has started.
func (s *site) on(host string, args ...string) *exec.Cmd {
	// The shell stays, to reap orphans.
	boot := []string{"--uts", "sh", "-ec", `hostname "$0"; "$@"; exit`, host}
	return s.command(slices.Concat([]string{"nsenter", "--net=/run/netns/" + host, "unshare"}, ownProcesses, boot, args)...)
}

// launch starts a program, which lasts until the site is closed.
func (s *site) launch(cmd *exec.Cmd) error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if cmd.Stderr = log; cmd.Stdout == nil {
		cmd.Stdout = log
	}
	s.started = append(s.started, cmd)
	return cmd.Start()
}

func (s *site) launchScheduler(args ...string) error {
	s.scheduler = s.on(head, args...)
	return s.launch(s.scheduler)
}

// launchWorkers starts a program on every node.
func (s *site) launchWorkers(args ...string) error {
	for i := range s.nodes {
		s.workers = append(s.workers, s.on(fmt.Sprint("node", i+1), args...))
		if err := s.launch(s.workers[i]); err != nil {
			return err
		}
	}
	return nil
}

// until polls.
func (s *site) until(holds func() bool) error {
	for !holds() {
		if !wait.For(s.ctx, 100*time.Millisecond) {
			return s.ctx.Err()
		}
	}
	return nil
}

// untilCounted waits for a program to print a word so many times.
func (s *site) untilCounted(times int, word string, args ...string) error {
	return s.until(func() bool {
		out, err := s.output(args...)
		return err == nil && strings.Count(out, word) == times
	})
}

// lastWords is the end of what the site's programs have logged.
func (s *site) lastWords() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log[max(len(log)-4000, 0):])
}

func (s *site) close() {
	for _, cmd := range s.started {
		if cmd.Process != nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
}

// resident is the memory of a process and its descendants, without wrappers and tasks.
func resident(p *process.Process) (bytes uint64) {
	name, _ := p.Name()
	if memory, err := p.MemoryInfo(); err == nil && !slices.Contains([]string{"unshare", "sh", "sleep"}, name) {
		bytes = memory.RSS
	}
	children, _ := p.Children()
	for _, child := range children {
		bytes += resident(child)
	}
	return bytes
}
