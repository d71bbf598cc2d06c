package proc

import (
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// OwnCPU is the time that this process and all below it have used, living or not.
func OwnCPU() time.Duration { return cpuOf(append(descendants(os.Getpid()), os.Getpid())) }

// scanDescendants lists the processes below one, by reading every process's parent.
func scanDescendants(root int) []int {
	pids, _ := process.Pids()
	children := map[int][]int{}
	for _, pid := range pids {
		if parent, err := (&process.Process{Pid: pid}).Ppid(); err == nil {
			children[int(parent)] = append(children[int(parent)], int(pid))
		}
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
		delete(children, found[i])
	}
	return found[1:]
}
