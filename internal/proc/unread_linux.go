package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// unread is how much output waits in a keeper's pipes. Beyond its standard streams
// it has none but its command's.
func unread() (total int64) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); fd > 2 && strings.HasPrefix(target, "pipe:") {
			n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
			total += int64(n)
		}
	}
	return total
}
