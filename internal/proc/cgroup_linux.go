package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// ownCgroup is the directory of this process's memory cgroup, in version 1 or 2.
func ownCgroup() (dir string, unified bool) {
	for line := range strings.Lines(text("/proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), "memory") {
			return filepath.Join(cgroupRoot, "memory", fields[2]), false
		} else if len(fields) == 3 && fields[0] == "0" {
			dir = filepath.Join(cgroupRoot, fields[2])
		}
	}
	return dir, true
}

func setCgroup(dir, file, value string) bool {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err == nil
}

// moveTo moves this process.
func moveTo(dir string) bool { return setCgroup(dir, "cgroup.procs", strconv.Itoa(os.Getpid())) }

// findCgroup returns the directory in which tasks' cgroups can be made, or "". It is
// the process's own, so that tasks stay within whatever limits it has. Version 2 lets
// a cgroup hand its memory on only if no process is in it, so there the process must
// be alone in a delegated one, as under systemd's Delegate=yes, and moves to a leaf.
func findCgroup(rearrange bool) string {
	dir, unified := ownCgroup()
	if dir == "" || unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) != nil {
		return ""
	}
	if !unified || strings.Contains(text(filepath.Join(dir, "cgroup.subtree_control")), "memory") {
		return dir
	}
	alone := strings.TrimSpace(text(filepath.Join(dir, "cgroup.procs"))) == strconv.Itoa(os.Getpid())
	leaf := filepath.Join(dir, "worker")
	if !rearrange || !alone || !strings.Contains(text(filepath.Join(dir, "cgroup.controllers")), "memory") || os.MkdirAll(leaf, 0o755) != nil {
		return ""
	}
	if !moveTo(leaf) || !setCgroup(dir, "cgroup.subtree_control", "+memory") {
		moveTo(dir)
		_ = os.Remove(leaf)
		return ""
	}
	return dir
}

// cgroup is one command's. A nil one does nothing, and the command is watched instead.
type cgroup struct{ dir, home string }

func cgroupOf(parent string, keeper int) string {
	return filepath.Join(parent, keeperName+"-"+strconv.Itoa(keeper))
}

// enterCgroup moves the keeper into a new cgroup, so that what it starts is in it
// from the first instruction.
func enterCgroup(parent string) *cgroup {
	if parent == "" {
		return nil
	}
	home, _ := ownCgroup()
	c := &cgroup{cgroupOf(parent, os.Getpid()), home}
	if c.remove(); os.Mkdir(c.dir, 0o755) != nil || !moveTo(c.dir) {
		c.remove()
		return nil
	}
	return c
}

// leaveLimited moves the keeper out again, and sets the limit. The result is nil
// if that fails, as it does when the command already uses more.
func (c *cgroup) leaveLimited(limit int64) *cgroup {
	if c == nil || !moveTo(c.home) {
		return nil
	}
	bytes := strconv.FormatInt(limit, 10)
	switch {
	case setCgroup(c.dir, "memory.max", bytes):
		setCgroup(c.dir, "memory.swap.max", "0")
	case setCgroup(c.dir, "memory.limit_in_bytes", bytes):
		setCgroup(c.dir, "memory.memsw.limit_in_bytes", bytes)
	default:
		return nil
	}
	return c
}

// ranOut reports whether the kernel has killed a process for want of memory.
func (c *cgroup) ranOut() bool {
	if c == nil {
		return false
	}
	kills, _ := figures(text(filepath.Join(c.dir, "memory.events"))+text(filepath.Join(c.dir, "memory.oom_control")), "oom_kill")
	return kills > 0
}

func (c *cgroup) remove() {
	if c != nil {
		_ = os.Remove(c.dir)
	}
}

// removeCgroup removes what a keeper that died has left.
func removeCgroup(parent string, keeper int) {
	if parent != "" {
		_ = os.Remove(cgroupOf(parent, keeper))
	}
}
