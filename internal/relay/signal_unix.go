//go:build unix

package relay

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Passed are the signals that a caller passes on to its command.
var Passed = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// SignalName names a signal for a [Control], since numbers differ between systems.
func SignalName(s os.Signal) string {
	number, _ := s.(syscall.Signal)
	return unix.SignalName(number)
}
