//go:build unix

package bus

import (
	"math"
	"syscall"
)

// FileLimit is how many files and connections this process may have open. Go has already raised
// it as far as it may.
func FileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
