package grid

import (
	"errors"

	"sheaf/internal/core"
)

// This file holds the jobs whose policies have panicked. The reasons are in memory only.

// noteFaults follows a scheduling pass. The holds wait for the next round, since this one's facts are complete.
func (g *Grid) noteFaults() {
	for _, fault := range g.Rules().Shield.Take() {
		if g.faults[fault.Job] == "" {
			g.faults[fault.Job] = fault.Reason + ", so the job is held; `sheaf release` tries again"
			g.faulty, g.deadline = append(g.faulty, fault.Job), g.lastRound
		}
	}
}

func (g *Grid) holdFaulty() {
	for _, id := range g.faulty {
		if _, err := g.Core.Change(core.Change{Job: id, Action: core.Hold}); err != nil && !errors.Is(err, core.ErrNoJob) {
			g.Log.Warn("a job whose policy has panicked cannot be held", "job", id, "error", err)
		}
	}
	g.faulty = nil
}

// Fault says why the grid itself has held a job, if it has. The caller holds the lock.
func (g *Grid) Fault(job int64) string { return g.faults[job] }

// Pardon forgets that, inside the round that lets some of the job's tasks go on.
func (g *Grid) Pardon(job int64) { delete(g.faults, job) }
