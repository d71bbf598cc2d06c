//go:build unix

package client

import (
	"os"
	"os/signal"
	"syscall"
)

// watch signals that the size may have changed.
func (t *terminal) watch() (resized <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	if t != nil {
		signal.Notify(signals, syscall.SIGWINCH)
	}
	return signals, func() { signal.Stop(signals) }
}
