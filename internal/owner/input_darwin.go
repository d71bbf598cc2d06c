package owner

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

var idleTime = regexp.MustCompile(`"HIDIdleTime" = (\d+)`)

func inputSensors(idle time.Duration) []Sensor {
	return []Sensor{terminals(idle, "/dev/ttys[0-9][0-9][0-9]"), {"ioreg", func(ctx context.Context) (string, error) {
		out, err := exec.CommandContext(ctx, "ioreg", "-r", "-c", "IOHIDSystem", "-d", "1").Output()
		match := idleTime.FindSubmatch(out)
		if err != nil || match == nil {
			return "", errors.Join(err, errors.New("no idle time"))
		}
		if nanoseconds, _ := strconv.ParseInt(string(match[1]), 10, 64); time.Duration(nanoseconds) < idle {
			return "somebody is at the desktop", nil
		}
		return "", nil
	}}}
}
