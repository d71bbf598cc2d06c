package owner

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"
)

func inputSensors(idle time.Duration) []Sensor {
	sensors := []Sensor{terminals(idle, "/dev/pts/[0-9]*", "/dev/tty[1-9]")}
	if _, err := os.Stat("/run/systemd/seats/seat0"); err == nil {
		sensors = append(sensors, Sensor{"logind", desktop})
	}
	return sensors
}

// desktop asks logind about the session on the screen. A service account cannot ask
// X or Wayland, but desktops tell logind when they are idle or locked. One that never
// does counts as in use for as long as somebody is logged in.
func desktop(ctx context.Context) (string, error) {
	session, err := exec.CommandContext(ctx, "loginctl", "show-seat", "seat0", "--property=ActiveSession", "--value").Output()
	id := strings.TrimSpace(string(session))
	if err != nil || id == "" {
		return "", err
	}
	properties, err := exec.CommandContext(ctx, "loginctl", "show-session", id).Output()
	has := func(line string) bool { return strings.Contains("\n"+string(properties), "\n"+line+"\n") }
	if has("Class=user") && !has("Type=tty") && !has("IdleHint=yes") && !has("LockedHint=yes") {
		return "somebody is at the desktop", err
	}
	return "", err
}
