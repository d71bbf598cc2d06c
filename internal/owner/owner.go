// Package owner senses whether a machine's owner is using it.
package owner

import (
	"cmp"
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
	// A round waits this long for answers. A sensor that is later keeps its last answer,
	// so that a busy moment evicts nothing, until it has missed mostMissed rounds. Then
	// it counts as "in use", and after giveUp it is stopped and asked anew.
	patience   = 800 * time.Millisecond
	mostMissed = 3
	giveUp     = 10 * time.Second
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
	answers, missed := make([]string, len(sensors)), make([]int, len(sensors))
	for i, s := range sensors {
		answers[i] = s.silence()
	}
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
			if answer, ok := receive(late, pending[i]); ok {
				// Trusting a sensor that is always too late would start and evict tasks in turn.
				if missed[i] < mostMissed {
					answers[i] = answer
				}
				pending[i], missed[i] = nil, 0
			} else if missed[i]++; missed[i] >= mostMissed {
				answers[i] = s.silence()
			}
			why = cmp.Or(why, answers[i])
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

// receive prefers an answer that is there to a context that has ended.
func receive(ctx context.Context, answers chan string) (string, bool) {
	select {
	case answer := <-answers:
		return answer, true
	case <-ctx.Done():
		if len(answers) > 0 {
			return <-answers, true
		}
		return "", false
	}
}

func (s Sensor) silence() string { return "unknown, because " + s.Name + " does not answer" }

func (s Sensor) ask(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, giveUp)
	defer cancel()
	why, err := s.Sense(ctx)
	switch {
	case ctx.Err() != nil:
		return s.silence()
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
