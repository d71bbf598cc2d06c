//go:build !linux

package proc

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func descendants(root int) []int { return scanDescendants(root) }

// cpuOf and reapedCPU count only living processes here.
func cpuOf(pids []int) (total time.Duration) {
	for _, pid := range pids {
		if times, err := (&process.Process{Pid: int32(pid)}).Times(); err == nil {
			total += time.Duration((times.User + times.System) * float64(time.Second))
		}
	}
	return total
}

// HoldsTerminal is false, since only Linux says who has a terminal's master side.
func HoldsTerminal(string) bool { return false }

func reapedCPU() time.Duration { return 0 }

func exceeds(pids []int, limit int64) bool {
	for _, pid := range pids {
		if memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo(); err == nil {
			limit -= int64(memory.RSS)
		}
	}
	return limit < 0
}

// cgroup is always nil: only Linux has them.
type cgroup struct{}

func findCgroup(bool) string               { return "" }
func enterCgroup(string) *cgroup           { return nil }
func removeCgroup(string, int)             {}
func (*cgroup) leaveLimited(int64) *cgroup { return nil }
func (*cgroup) ranOut() bool               { return false }
func (*cgroup) remove()                    {}
