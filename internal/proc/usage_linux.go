package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// clockTick is the unit of times in /proc, on every architecture that Go supports.
const clockTick = 10 * time.Millisecond

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

// text is a file's content, or empty if its process has gone.
func text(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func threads(pid int) (ids []int) {
	entries, _ := os.ReadDir(procPath(pid, "task"))
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		ids = append(ids, id)
	}
	return ids
}

var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// descendants lists the processes below one.
func descendants(root int) []int {
	if !listsChildren() {
		return scanDescendants(root)
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		for _, thread := range threads(found[i]) {
			for child := range strings.FieldsSeq(text(procPath(thread, "task/"+strconv.Itoa(thread)+"/children"))) {
				pid, _ := strconv.Atoi(child)
				found = append(found, pid)
			}
		}
	}
	return found[1:]
}

// stat returns the fields of /proc/PID/stat from the third, the state, on.
func stat(pid int) []string {
	line := text(procPath(pid, "stat"))
	return strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
}

// awake reports whether a process is running or could wake. A parent that waits in
// vfork for a stopped child, or for its disk, cannot.
func awake(pid int) bool {
	fields := stat(pid)
	return len(fields) > 0 && (fields[0] == "R" || fields[0] == "S")
}

// cpuOf is the time that processes, and the children that they have reaped, have used.
func cpuOf(pids []int) (total time.Duration) {
	const utime, cstime = 11, 14
	for _, pid := range pids {
		if fields := stat(pid); len(fields) > cstime {
			for _, field := range fields[utime : cstime+1] {
				ticks, _ := strconv.ParseInt(field, 10, 64)
				total += time.Duration(ticks) * clockTick
			}
		}
	}
	return total
}

func reapedCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// figures adds up the numbers that follow some keys at the starts of a text's lines.
func figures(text string, keys ...string) (sum int64, found bool) {
	for line := range strings.Lines(text) {
		for _, key := range keys {
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
				n, _ := strconv.ParseInt(fields[1], 10, 64)
				sum, found = sum+n, true
			}
		}
	}
	return sum, found
}

// exceeds reports whether processes hold more memory than a limit. Files that they
// map do not count, since the kernel can take those back. Pages that forks share
// count once, which is slow to find out, so it is done only near the limit.
func exceeds(pids []int, limit int64) bool {
	resident, total := make([]int64, len(pids)), int64(0)
	for i, pid := range pids {
		resident[i], _ = figures(text(procPath(pid, "status")), "RssAnon:", "RssShmem:")
		total += resident[i]
	}
	if total<<10 <= limit {
		return false
	}
	for i, pid := range pids {
		if share, found := figures(text(procPath(pid, "smaps_rollup")), "Pss_Anon:", "Pss_Shmem:"); found {
			total -= resident[i] - share
		}
	}
	return total<<10 > limit
}

// HoldsTerminal reports whether a descendant of this process has the master side of a pseudo-terminal.
func HoldsTerminal(device string) bool {
	index, pseudo := strings.CutPrefix(device, "/dev/pts/")
	return pseudo && slices.ContainsFunc(descendants(os.Getpid()), func(pid int) bool {
		open, _ := os.ReadDir(procPath(pid, "fd"))
		return slices.ContainsFunc(open, func(fd os.DirEntry) bool {
			target, _ := os.Readlink(procPath(pid, "fd/"+fd.Name()))
			return strings.HasSuffix(target, "/ptmx") && strings.Contains(text(procPath(pid, "fdinfo/"+fd.Name())), "tty-index:\t"+index+"\n")
		})
	})
}
