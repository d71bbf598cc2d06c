//go:build linux && heavy

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// inhabitant is a process of the campaign, however it came about.
type inhabitant struct {
	pid, parent int
	command     string
}

// census knows the grid's processes by their HOME, which tasks inherit, and the daemons' zombies by their parent.
func (c *campaign) census() (found []inhabitant) {
	entries, err := os.ReadDir("/proc")
	c.must(err)
	for _, entry := range entries {
		dir, p := "/proc/"+entry.Name(), inhabitant{}
		if p.pid, err = strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		p.parent = statusField(p.pid, "PPid")
		if c.machineOf(p.parent) != nil || slices.Contains(strings.Split(contentOf(dir+"/environ"), "\x00"), "HOME="+c.root) {
			p.command = strings.TrimSpace(strings.ReplaceAll(contentOf(dir+"/cmdline"), "\x00", " "))
			found = append(found, p)
		}
	}
	return found
}

// machineOf is nil unless the process is a daemon.
func (c *campaign) machineOf(pid int) *machine {
	for _, m := range c.machines() {
		if m.daemon().cmd.Process.Pid == pid && !m.daemon().ended() {
			return m
		}
	}
	return nil
}

// statusField is 0 for a process that is gone.
func statusField(pid int, name string) (value int) {
	_, rest, _ := strings.Cut(contentOf(fmt.Sprintf("/proc/%d/status", pid)), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}

// stored has the size of each file under a directory, and 0 for each directory. They may change meanwhile.
func stored(dir string) (sizes map[string]int, total int) {
	sizes = map[string]int{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if name := strings.TrimPrefix(path, dir+"/"); err == nil && info.IsDir() {
			sizes[name] = 0
		} else if err == nil {
			sizes[name], total = int(info.Size()), total+int(info.Size())
		}
		return nil
	})
	return sizes, total
}

// untilNone waits for a list to be empty, and otherwise says what stays on it.
func (c *campaign) untilNone(what string, list func() []string) {
	c.t.Helper()
	for deadline := time.Now().Add(c.patience); len(list()) > 0; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Errorf("%s:\n%s", what, tail(strings.Join(list(), "\n")))
			return
		}
	}
}

// checkLeftovers demands that only the daemons run, with a keeper at most for each slot, and that the
// workers' disks have nothing of any attempt.
func (c *campaign) checkLeftovers() {
	c.untilNone("processes are left", func() (left []string) {
		keepers := map[*machine]int{}
		for _, p := range c.census() {
			if parent := c.machineOf(p.parent); parent != nil && p.command == "sheaf-keeper" && keepers[parent] < campaignSlots {
				keepers[parent]++
			} else if c.machineOf(p.pid) == nil {
				left = append(left, fmt.Sprintf("%+v", p))
			}
		}
		return left
	})
	c.untilNone("files are left", func() (left []string) {
		for _, m := range c.machines() {
			sizes, _ := stored(m.disk)
			for name, size := range sizes {
				top, below, _ := strings.Cut(name, "/")
				spooled := strings.HasPrefix(top, "results-") && below != "" && (below != "results" || size > mib)
				if spooled || top == "sandboxes" && below != "" || strings.HasPrefix(filepath.Base(name), ".new-") {
					left = append(left, fmt.Sprintf("%s: %s, of %d bytes", m.name, name, size))
				}
			}
		}
		return left
	})
}

// checkSpaceReturns forgets the job, and demands that its logs and outputs leave the servers' disks.
func (c *campaign) checkSpaceReturns(job int64) {
	const fixtures = 48 * mib // the logs of SQLite and NATS, and the ledger
	_, before := stored(c.servers[0].disk)
	c.ok("forget", fmt.Sprint(job))
	c.untilNone("space stays taken", func() (left []string) {
		for _, m := range c.servers {
			if _, size := stored(m.disk); size > fixtures {
				left = append(left, fmt.Sprintf("%s has %.0f MB", m.name, megabytes(size)))
			}
		}
		return left
	})
	_, after := stored(c.servers[0].disk)
	c.t.Logf("%s stored %.0f MB, and %.0f MB once the job was forgotten", c.servers[0].name, megabytes(before), megabytes(after))
}

func megabytes(bytes int) float64 { return float64(bytes) / 1e6 }
