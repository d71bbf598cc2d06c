package skeleton

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"sheaf/client"
)

// localVariable forces a local run with that many slots.
const localVariable = "SHEAF_LOCAL"

var errRunEnded = errors.New("skeleton.Run has returned")

// Run calls program with a context that sends calls to the grid of the default login, or to
// local cores if there is no login. A login whose server does not answer is an error.
// SHEAF_LOCAL=N in the environment acts as [Local](N), whatever the options say.
//
// Run should come first in main: if a worker started this process, it serves calls and
// exits, as [Serve] does.
//
// The context ends, and calls in flight are cancelled, when program returns or the process
// is interrupted or told to terminate. A second signal has its usual effect.
func Run(ctx context.Context, program func(context.Context) error, options ...RunOption) error {
	Serve()
	if placeOf(ctx).onSlot {
		return program(ctx)
	}
	s, err := settle(options)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(errRunEnded)
	if !s.local {
		g, err := openGrid(ctx, s)
		if err == nil {
			defer func() {
				cancel(errRunEnded)
				g.close()
			}()
			return program(g.place().enter(ctx))
		} else if !errors.Is(err, client.ErrNoLogin) {
			return err
		}
	}
	return program(localPlace(s.slots).enter(ctx))
}

// interruptible ends a context at the first signal, without which calls would outlive the
// program on the grid.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGTERM}
	if !signal.Ignored(os.Interrupt) {
		signals = append(signals, os.Interrupt)
	}
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

type platform struct{ os, arch string }

var ownPlatform = platform{runtime.GOOS, runtime.GOARCH}

type settings struct {
	local    bool
	slots    int
	grid     string
	binaries map[platform]string
}

func settle(options []RunOption) (*settings, error) {
	s := &settings{binaries: map[platform]string{}}
	for _, option := range options {
		option(s)
	}
	if s.slots < 0 {
		return nil, fmt.Errorf("skeleton.Local(%d): give a number of slots, or 0 for one on each core", s.slots)
	}
	if text := os.Getenv(localVariable); text != "" {
		slots, err := strconv.ParseUint(text, 10, 20)
		if err != nil {
			return nil, fmt.Errorf("%s is %q: give a number of slots, or 0 for one on each core", localVariable, text)
		}
		Local(int(slots))(s)
	}
	return s, nil
}

// RunOption says where a run's calls go.
type RunOption func(*settings)

// Local runs calls in this process, even if there is a login. With 0 slots, there is one for
// each core.
func Local(slots int) RunOption { return func(s *settings) { s.local, s.slots = true, slots } }

// Grid uses the login of that name, and not the default one.
func Grid(name string) RunOption { return func(s *settings) { s.local, s.grid = false, name } }

// Binary gives the workers of a platform, named as by GOOS and GOARCH, the executable at
// path. It must be built from the same source as the running program, which otherwise goes
// to the workers of its own platform and no others.
func Binary(goos, goarch, path string) RunOption {
	return func(s *settings) { s.binaries[platform{goos, goarch}] = path }
}
