// Package owner senses whether a machine's owner is using it.
package owner

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"sheaf/internal/proc"
	"sheaf/internal/spec"
)

const (
	// interval is how often each sensor is asked.
	interval = time.Second
	// A sensor that has not answered after patience counts as "in use", and after
	// giveUp it is stopped and asked anew.
	patience = 800 * time.Millisecond
	giveUp   = 10 * time.Second
)

// Sensor says why the machine is in use, or returns the empty string.
type Sensor struct {
	Name  string
	Sense func(context.Context) (string, error)
}

// Watch asks all the sensors every second until ctx ends, and passes on the first
// reason found. What cannot be known counts as a reason. It returns after the first
// time, and the wait group is done after the last.
func Watch(ctx context.Context, wg *sync.WaitGroup, sensors []Sensor, report func(why string)) {
	pending := make([]chan string, len(sensors))
	round := func() {
		for i, s := range sensors {
			if pending[i] == nil {
				answer := make(chan string, 1)
				pending[i] = answer
				go func() { answer <- s.ask(ctx) }() // not in wg, as it may hang for ever
			}
		}
		late, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		why := ""
		for i, s := range sensors {
			answer := fmt.Sprintf("unknown, because %s does not answer", s.Name)
			select {
			case answer = <-pending[i]:
				pending[i] = nil
			case <-late.Done():
				if len(pending[i]) > 0 {
					answer, pending[i] = <-pending[i], nil
				}
			}
			if why == "" {
				why = answer
			}
		}
		if ctx.Err() == nil {
			report(why)
		}
	}
	round()
	wg.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				round()
			}
		}
	})
}

func (s Sensor) ask(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, giveUp)
	defer cancel()
	why, err := s.Sense(ctx)
	switch {
	case ctx.Err() != nil:
		return fmt.Sprintf("unknown, because %s does not answer", s.Name)
	case err != nil:
		return fmt.Sprintf("unknown, because %s failed: %.200v", s.Name, err)
	}
	return why
}

// Check runs a shell command, whose exit status 0 means that the machine is in use.
func Check(command string, pool *proc.Pool) Sensor {
	return Sensor{"the owner check", func(ctx context.Context) (string, error) {
		dir, err := os.Getwd()
		if err != nil {
			dir = string(os.PathSeparator)
		}
		exit, err := pool.Run(ctx, proc.Command{
			Args: []string{spec.ShellPath, "-c", command}, Dir: dir, Env: os.Environ(), MaxOutput: 1 << 20,
		}, [2]io.Writer{io.Discard, io.Discard})
		switch {
		case err != nil:
			return "", err
		case exit.Code >= 126: // not found, not runnable, or killed
			return "", fmt.Errorf("exit code %d", exit.Code)
		case exit.Code == 0:
			return "the owner check says so", nil
		}
		return "", nil
	}}
}
