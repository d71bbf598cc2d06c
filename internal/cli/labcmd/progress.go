package labcmd

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/display"
)

// showRuns keeps the progress of so many simulations in the status line, until stop erases it.
// It draws by the clock, since a single run can take minutes.
func (a *app) showRuns(total int) (progress func(done, total int), stop func()) {
	type mark struct {
		done int
		at   time.Duration
	}
	var last atomic.Pointer[mark]
	last.Store(&mark{})
	var drawing sync.WaitGroup
	began, stopped := time.Now(), make(chan struct{})
	drawing.Go(func() {
		for delay := kit.ProgressDelay; a.Animated(); delay = kit.RedrawEvery {
			select {
			case <-stopped:
				return
			case <-time.After(delay):
				m := last.Load()
				a.Status(runsLine(m.done, total, m.at, time.Since(began), a.Columns(console.Stderr), a.Err))
			}
		}
	})
	progress = func(done, _ int) { last.Store(&mark{done, time.Since(began)}) }
	return progress, func() {
		close(stopped)
		drawing.Wait()
		a.Status("")
	}
}

// runsLine counts down from the pace at which the done runs ended, the last of them at doneAt.
// With no pace yet, or once that has proved too hopeful, it gives the time so far.
func runsLine(done, total int, doneAt, now time.Duration, width int, palette console.Palette) string {
	clock := display.Estimate(now) + " so far"
	if total == 1 {
		return "simulating · " + clock
	}
	if done > 0 {
		if left := doneAt/time.Duration(done)*time.Duration(total) - now; left > 0 {
			clock = display.Estimate(left) + " left"
		}
	}
	counts := client.Counts{Total: int64(total), Succeeded: int64(done), Waiting: int64(total - done)}
	return fmt.Sprintf("%s  %d/%d runs · %s", kit.Bar(counts, max(min(width/3, 30), 2), palette), done, total, clock)
}
