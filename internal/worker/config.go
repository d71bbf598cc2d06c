package worker

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"sheaf/internal/owner"
	"sheaf/internal/rest"
	"sheaf/internal/worker/state"
)

// Config is what a worker is started with.
type Config struct {
	// Dir holds the worker's identity and the results that it has yet to deliver.
	Dir  string
	Name string
	// Join is a token for workers. It may be empty if Dir has joined before.
	Join string

	// Slots, Memory and GPUs are what the worker offers. What is zero, or nil, is
	// probed.
	Slots     int
	Memory    int64
	GPUs      *int
	Labels    map[string]string
	Resources map[string]int
	Shared    []string
	// Env holds NAME=VALUE pairs for every task.
	Env []string
	// Cache bounds the inputs that it keeps. At 0, it is half of the disk's free space.
	Cache int64
	// Listen is the HOST:PORT at which it serves other workers, or NoListen. By default it is any
	// port at the address from which it reaches the server.
	Listen string
	// AllowRoot has a worker that is root run as root the tasks of users who have no other account.
	AllowRoot bool
	// OwnerOnly has it refuse the tasks of all but the grid's owner.
	OwnerOnly bool
	// Private makes tasks inherit the whole environment of this process.
	Private bool
	Version string

	// TimeLimit is when it must be gone, and IdleTimeout how long it stays without a task. Either may be 0.
	TimeLimit, IdleTimeout time.Duration
	// Ephemeral makes it a worker for one run. Its directory is a new one under Dir, which it removes.
	Ephemeral bool

	// Harvest, if it has a reaction, makes the worker yield to its machine's owner,
	// whom OwnerCheck senses if it is set, and otherwise input and load within Idle.
	Harvest    state.Harvest
	OwnerCheck string
	Idle       time.Duration
	OwnerHours []owner.Hours

	// DialAPI and DialBus, if set, replace connections over the network.
	DialAPI, DialBus rest.Dialer
	Log              *slog.Logger
}

// makeDir gives an ephemeral worker a directory of its own.
func (c *Config) makeDir() (err error) {
	if !c.Ephemeral {
		return c.checkDir()
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	c.Dir, err = os.MkdirTemp(c.Dir, "sheaf-"+c.Name+"-")
	return err
}

// These are in a worker's directory.
const (
	identityFile = "identity.json"
	cacheDir     = "cache"
	sandboxesDir = "sandboxes"
)

// checkDir refuses a directory that is not yet a worker's, and in which one would remove somebody's files.
func (c *Config) checkDir() error {
	has := func(name string) bool { _, err := os.Lstat(filepath.Join(c.Dir, name)); return err == nil }
	for _, name := range []string{cacheDir, sandboxesDir} {
		if has(name) && !has("lock") && !has(identityFile) {
			return fmt.Errorf("%s is not a worker's, and a worker would empty it: give --dir a directory of its own", filepath.Join(c.Dir, name))
		}
	}
	return nil
}
