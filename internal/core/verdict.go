package core

import (
	"fmt"
	"slices"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// end decides what an attempt's result means for its task and its job.
func (c *Core) end(a *attempt, result wire.Result, adrift bool) {
	c.conclude(a, borrow(&c.scratch.ended, Ended{Result: result, Adrift: adrift}))
}

// giveUp ends an attempt that is known not to have started.
func (c *Core) giveUp(a *attempt) {
	c.end(a, wire.Result{Attempt: a.Attempt, Outcome: wire.Returned}, false)
}

// lose ends an attempt whose worker cannot say what became of it. If it was
// only queued, that costs its task nothing.
func (c *Core) lose(a *attempt, why string, adrift bool) {
	if a.claimed || a.job.Spec.OnLost == spec.Fail {
		c.end(a, wire.Result{Attempt: a.Attempt, Outcome: wire.Lost, Error: why}, adrift)
		return
	}
	c.conclude(a, &Ended{Result: wire.Result{Attempt: a.Attempt, Outcome: wire.Returned}, Charge: Doubt, Adrift: adrift})
}

func (c *Core) conclude(a *attempt, f *Ended) {
	j := a.job
	f.At = c.now.Wall - max(f.Result.Age, 0).Microseconds()
	f.Result.Age, f.Result.Duration = 0, max(f.Result.Duration, 0)
	if a.wanted && f.Result.Inputs == nil { // its worker cannot say
		f.Result.Inputs = new(a.moved)
	}
	if checkParts(a, &f.Result); j.Spec.Nodes > 0 {
		c.concludeGang(a, f)
		defer c.disband(a, f, c.members(a))
	}
	if f.Result.Outcome == wire.Succeeded && a.race != nil && !a.alone() {
		f.Raced = true
		for _, other := range slices.Clone(a.race.attempts) {
			if other != a {
				c.drop(other)
			}
		}
	}
	c.judge(a, f)
	if f.Verdict == Again && j.Stopped {
		f.Verdict = Skipped
	}
	if j.Spec.Batch != nil {
		j.judgeParts(a, f)
	}
	f.Adrift = f.Adrift && f.Verdict == Again && a.More == nil
	blamed, counted := c.blamed(a), a.race != nil && f.bearsOnWorker() && j.Spec.Nodes == 0
	c.emit(Fact{Ended: f})
	if counted {
		c.review(a, f, blamed)
	}

	limit := uint64(j.Spec.MaxFailures)
	if (f.Verdict == Failed || f.Exceptions != nil) && limit > 0 && !j.Stopped && !j.ended() && j.Failed.GetCardinality()-j.Stranded.GetCardinality() >= limit {
		c.change(j, Stop, j.subjectTo(Change{Action: Stop}), true)
	}
}

// bearsOnWorker reports whether an end says anything of the machine.
func (f *Ended) bearsOnWorker() bool {
	return f.Charge != Split && f.Charge != Requeue && (f.Charge != Halt || f.Result.Outcome == wire.NotStarted)
}

// judge sets the verdict and the charge.
func (c *Core) judge(a *attempt, f *Ended) {
	j, outcome := a.job, f.Result.Outcome
	f.Verdict = Again
	switch {
	case !a.alone():
		if f.Verdict = Moot; outcome == wire.Lost {
			f.Charge = Loss
		}
	case outcome == wire.Succeeded:
		f.Verdict = Succeeded
	case a.Doomed:
		f.Verdict = Cancelled
	case outcome == wire.Returned || outcome == wire.Killed:
	case (outcome == wire.Lost || outcome == wire.Evicted) && j.Spec.OnLost == spec.Fail:
		f.Verdict = Failed
	case outcome == wire.Evicted:
	case outcome == wire.Lost:
		f.Charge = Loss
		if j.Losses.get(a.Task)+1 >= maxLosses {
			f.Verdict = Failed
			f.Result.Error = fmt.Sprintf("stopped because %d workers were lost while running it: it may be what brings them down", maxLosses)
		}
	case a.More != nil:
		j.judgeBatch(f)
	case outcome == wire.Failed && slices.Contains(j.Spec.Run.RequeueOn, f.Result.ExitCode):
		f.Charge = Requeue
	case outcome == wire.Failed && slices.Contains(j.Spec.HoldOn, f.Result.ExitCode):
		f.Charge = Halt
	case j.Spec.Nodes == 0 && c.mayBeWorker(a, outcome):
		f.Charge = Suspicion
	case outcome == wire.NotStarted && len(j.Spec.HoldOn) > 0:
		f.Charge = Halt
	default:
		f.Charge = Failure
		if j.Failures.get(a.Task) >= j.Spec.Retries {
			f.Verdict = Failed
		}
	}
}
