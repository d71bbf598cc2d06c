package owner

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestTerminals(t *testing.T) {
	device := filepath.Join(t.TempDir(), "tty1")
	sensor := terminals(time.Hour, filepath.Join(filepath.Dir(device), "tty[0-9]"))
	for ago, want := range map[time.Duration]string{time.Minute: "somebody is typing at " + device, 2 * time.Hour: "", -2 * time.Hour: ""} {
		// Output, which sets the modification time, is no sign of anybody.
		if err := errors.Join(os.WriteFile(device, nil, 0o600), os.Chtimes(device, time.Now().Add(-ago), time.Now())); err != nil {
			t.Fatal(err)
		}
		if why, err := sensor.Sense(t.Context()); err != nil || why != want {
			t.Errorf("input %s ago: got %q, %v", ago, why, err)
		}
	}
}

func TestLogind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	script := "#!/bin/sh\ncase $1$2 in show-seatseat0) echo $SESSION;; show-sessionc2) printf '%s\\n' $PROPERTIES;; *) exit 1;; esac\n"
	if err := os.WriteFile(filepath.Join(dir, "loginctl"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		session, properties string
		inUse, fails        bool
	}{
		{session: ""},
		{session: "c2", properties: "Class=user Type=wayland IdleHint=no LockedHint=no", inUse: true},
		{session: "c2", properties: "Class=user Type=x11 IdleHint=yes"},
		{session: "c2", properties: "Class=user Type=x11 IdleHint=no LockedHint=yes"},
		{session: "c2", properties: "Class=greeter Type=wayland IdleHint=no"},
		{session: "c2", properties: "Class=user Type=tty IdleHint=no"},
		{session: "gone", fails: true},
	} {
		t.Setenv("SESSION", c.session)
		t.Setenv("PROPERTIES", c.properties)
		if why, err := desktop(t.Context()); (why != "") != c.inUse || (err != nil) != c.fails {
			t.Errorf("%+v: got %q, %v", c, why, err)
		}
	}
}

func TestATasksTerminalIsNobodysSign(t *testing.T) {
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer tty.Close()
	sensor := terminals(time.Hour, tty.Name())
	if why, _ := sensor.Sense(t.Context()); why == "" {
		t.Error("a new terminal is not noticed")
	}
	task := exec.Command("sleep", "60")
	if task.ExtraFiles = []*os.File{master}; task.Start() != nil {
		t.Fatal("cannot start a task")
	}
	defer func() { _, _ = task.Process.Kill(), task.Wait() }()
	if why, _ := sensor.Sense(t.Context()); why != "" {
		t.Error(why)
	}
}
