//go:build unix

package owner

import (
	"context"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// terminals senses typing: a terminal's access time is that of its last input.
func terminals(idle time.Duration, patterns ...string) Sensor {
	return Sensor{"the terminal sensor", func(context.Context) (string, error) {
		for _, pattern := range patterns {
			devices, _ := filepath.Glob(pattern)
			for _, device := range devices {
				var stat unix.Stat_t
				if unix.Stat(device, &stat) == nil && time.Since(time.Unix(stat.Atim.Unix())).Abs() < idle {
					return "somebody is typing at " + device, nil
				}
			}
		}
		return "", nil
	}}
}
