package core

import (
	"slices"
	"time"
)

// recallPatience is how long a worker has to answer for tasks that idle workers are waiting for.
const recallPatience = 500 * time.Millisecond

// expectAnswer notes that a worker has been asked for a task that could also be copied.
func (c *Core) expectAnswer(w *worker) {
	if w.answerBy == 0 {
		if w.answerBy = c.now.Mono + recallPatience; !slices.Contains(c.asked, w) {
			c.asked = append(c.asked, w)
		}
	}
}

// bypass copies the tasks that are queued on workers which do not give them back. Such a worker is
// most likely gone, and its queue would hold up their jobs, and all other copies, until its lease ends.
func (c *Core) bypass() {
	c.asked = slices.DeleteFunc(c.asked, func(w *worker) bool {
		if w.queued == 0 {
			w.answerBy = 0
		}
		return w.answerBy == 0
	})
	for _, silent := range c.asked {
		if due := silent.answerBy + c.lag; c.now.Mono < due {
			c.wake = min(c.wake, due)
			continue
		}
		for _, a := range silent.attempts {
			if c.allReserved() {
				return
			}
			if j := a.job; !a.claimed && a.alone() && j.mayCopy() && !j.class.counted && j.copyable(a.Task) {
				c.copyQueued(a)
			}
		}
	}
}

func (c *Core) copyQueued(a *attempt) {
	j := a.job
	for _, w := range c.spareWorkers(j.class) {
		if w.answerBy == 0 && c.roomFor(j, w) > 0 && !j.doubts(w) && j.fits(a.Task, w) && c.outlastsCopy(j, a.Task, w) {
			c.assign(j, a.Task, w, "it is queued on "+a.Worker+", which does not answer")
			return
		}
	}
}
