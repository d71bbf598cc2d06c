//go:build unix

package owner

import (
	"context"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"sheaf/internal/proc"
)

// terminals senses typing: a terminal's access time is that of its last input. Those that tasks have made do not count.
func terminals(idle time.Duration, patterns ...string) Sensor {
	return Sensor{"the terminal sensor", func(context.Context) (string, error) {
		for _, pattern := range patterns {
			devices, _ := filepath.Glob(pattern)
			for _, device := range devices {
				// A task's terminal goes when the task closes it, so it is looked at again afterwards.
				if typedAt(device, idle) && !proc.HoldsTerminal(device) && typedAt(device, idle) {
					return "somebody is typing at " + device, nil
				}
			}
		}
		return "", nil
	}}
}

func typedAt(device string, idle time.Duration) bool {
	var stat unix.Stat_t
	return unix.Stat(device, &stat) == nil && time.Since(time.Unix(stat.Atim.Unix())).Abs() < idle
}
