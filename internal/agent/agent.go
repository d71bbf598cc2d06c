// Package agent is the inside of interactive and parallel tasks.
//
// Such an attempt's first process is an agent: a copy of this program that a keeper runs like any
// command. It starts the task's own command, and whatever a leader launches, as its children. So
// they share the attempt's account, environment and limits, and end with it.
//
// An agent has no credential. It reaches its user or its leader through a gate: a socket at which
// its worker makes, for this attempt alone, the connections of package relay.
package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"sheaf/internal/codec"
)

// The files of an agent's directory. The first two are links to this program, which acts by its name.
const (
	agentName    = "sheaf-agent"
	launcherName = "sheaf-launch"
	planName     = "plan"
	gateName     = "gate"
)

// Plan is what an agent is to do. Its command is in its arguments.
type Plan struct {
	// Reconnect is set if the command runs for a user who attaches, and is how long they are waited for.
	Reconnect time.Duration `cbor:"1,keyasint,omitempty"`
	// Workers is set for a parallel task, and Place is this one's among them. The first leads.
	Workers []string `cbor:"2,keyasint,omitempty"`
	Place   int      `cbor:"3,keyasint,omitempty"`
	CPUs    int      `cbor:"4,keyasint,omitempty"`
	Sandbox bool     `cbor:"5,keyasint,omitempty"`
}

// RunIfAsked turns the process into an agent or a launcher, and never returns, if it was started
// as one. A program that can be a worker calls it first of all.
func RunIfAsked() {
	switch filepath.Base(os.Args[0]) {
	case agentName:
		os.Exit(runAgent(filepath.Dir(os.Args[0]), os.Args[1:]))
	case launcherName:
		os.Exit(runLauncher(os.Args[0], os.Args[1:]))
	}
}

// furnish fills an agent's directory, and returns the program to run.
func furnish(dir string, plan Plan) (string, error) {
	if err := os.WriteFile(filepath.Join(dir, planName), codec.Marshal(plan), 0o600); err != nil {
		return "", err
	}
	program := filepath.Join(dir, agentName)
	return program, linkProgram(program, "self")
}

// linkProgram makes a link to a process's program. On Linux that works even if the file has been
// replaced, or is in a directory that the task's account cannot enter.
func linkProgram(path, process string) (err error) {
	target := "/proc/" + process + "/exe"
	if runtime.GOOS != "linux" {
		if target, err = os.Executable(); err != nil {
			return err
		}
	}
	return os.Symlink(target, path)
}

func readPlan(dir string) (plan Plan, err error) {
	data, err := os.ReadFile(filepath.Join(dir, planName))
	if err == nil {
		err = codec.Unmarshal(data, &plan)
	}
	return plan, err
}

// exitTrouble is the status of a launcher that could not do its part, as it is of ssh.
const exitTrouble = 255

func complain(format string, args ...any) int {
	_, _ = fmt.Fprintf(os.Stderr, "sheaf: "+format+"\n", args...)
	return exitTrouble
}
