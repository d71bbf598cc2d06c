package core

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// This file forgets ephemeral workers, which never come back. Much is kept by a worker's index, so
// one that is removed leaves a vacancy: a worker without a name, which never connects. The next
// ephemeral worker takes that, so they cost only as much as the most that were there at once.

const (
	// EphemeralPatience is how long an ephemeral worker that has fallen silent may yet deliver its results.
	EphemeralPatience = 15 * time.Minute
	// leftPatience is how long one that has left is kept, for whoever started it to see how it did.
	leftPatience = time.Minute
)

func (w *worker) vacant() bool { return w.Name == "" }

func (c *Core) spent(w *worker) bool {
	patience := EphemeralPatience
	if w.leaving {
		patience = leftPatience
	}
	return w.Machine.Ephemeral && !w.Connected && len(w.attempts) == 0 && c.now.Wall-w.Since >= patience.Microseconds()
}

// Spent lists the ephemeral workers that have been gone for long enough, and that no task waits for.
func (c *Core) Spent() (names []string) {
	for _, w := range c.workers {
		if c.spent(w) {
			names = append(names, w.Name)
		}
	}
	return names
}

// Remove expels workers and forgets them. The shell takes no more reports from them.
func (c *Core) Remove(names []string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return c.named[name] == nil })
	for _, name := range names {
		c.expel(name, "its worker was lost")
	}
	if len(names) > 0 {
		c.emit(Fact{Removed: &Removed{Workers: names}})
	}
}

func (c *Core) applyRemoved(f *Removed) error {
	for _, name := range f.Workers {
		w := c.named[name]
		if w == nil || w.Connected || len(w.attempts) > 0 {
			return fmt.Errorf("the worker %s is removed, but is unknown or still at work", name)
		}
		c.restrict(w, Restriction{})
		c.settle(w) // now, while its index is its own
		c.tally(w, -1)
		c.lastBenchmark = w.benchmark()
		delete(c.named, name)
		c.workers[w.index], c.latest = &worker{index: w.index, stamp: w.stamp + 1}, nil
		for _, j := range c.queue {
			j.forgetWorker(w)
		}
	}
	return nil
}

// forgetWorker leaves what a worker has shown of the job's cost, but not of its own speed.
func (j *job) forgetWorker(w *worker) {
	if conduct := j.Conduct[w.Name]; conduct != nil && conduct.Open > 0 {
		for _, task := range slices.Sorted(maps.Keys(j.Blamed)) {
			if j.Blamed[task] == w.Name {
				j.clearBlame(task)
			}
		}
	}
	if delete(j.Conduct, w.Name); w.index < len(j.pace.workers) {
		j.pace.workers[w.index].level = moving{}
	}
	if w.index < len(j.stocks) {
		j.stocks[w.index] = stock{}
	}
}

// seatWorker gives a new worker its index.
func (c *Core) seatWorker(w *worker, intoVacancy bool) {
	if intoVacancy {
		if i := slices.IndexFunc(c.workers, (*worker).vacant); i >= 0 {
			w.index, w.stamp, c.workers[i] = i, c.workers[i].stamp+1, w
			return
		}
	}
	w.index, c.workers = len(c.workers), append(c.workers, w)
}
