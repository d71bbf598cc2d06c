package kit

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Signalled is the cause with which a signal ends the context.
type Signalled struct{ os.Signal }

func (s Signalled) Error() string { return s.String() }

// sameSignal is the time within which two signals count as one.
const sameSignal = 500 * time.Millisecond

// trapSignals returns a context that the first signal ends. The second, or the
// first if the command has nothing to wind up, ends the process.
func (a *App) trapSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe must be an error to clean up after, and not sudden death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		if cancel(Signalled{<-signals}); a.Graceful.Load() {
			// A closing terminal sends a signal twice, and so does timeout(1).
			first := time.Now()
			for s := range signals {
				if s != syscall.SIGHUP && time.Since(first) > sameSignal {
					break
				}
			}
			if words := a.Parting.Load(); words != nil {
				_, _ = fmt.Fprintf(os.Stderr, "sheaf: %s\n", *words)
			}
		}
		os.Exit(ExitInterrupted)
	}()
	return ctx
}
