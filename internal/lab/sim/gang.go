package sim

import (
	"math"

	"sheaf/internal/wire"
)

// gang is the attempts of a task that spans several machines. Each stages its inputs and starts up.
// The leader then computes for all, and the others hold their slots until the core kills them.
type gang struct {
	// attempts has those that have reached their machines, of which missing are not yet ready.
	attempts []*attempt
	leader   *attempt
	missing  int
	// rate is the speed of the slowest, and 0 once any has ended.
	rate float64
	// fate is how an attempt that the core kills is drawn.
	fate Activity
}

func (a *attempt) join(members []wire.Member) {
	j, first := a.job, members[0].Attempt
	if j.gangs == nil {
		j.gangs = map[wire.AttemptID]*gang{}
	}
	if j.gangs[first] == nil {
		j.gangs[first] = &gang{missing: len(members), fate: Beaten}
	}
	g := j.gangs[first]
	if a.gang, g.attempts = g, append(g.attempts, a); a.id == first {
		g.leader = a
	}
}

// member reports whether an attempt only holds a machine for its leader.
func (a *attempt) member() bool { return a.gang != nil && a.gang.leader != a }

// arrive counts an attempt that is ready, and starts the task with the last.
func (g *gang) arrive() {
	if g.missing--; g.missing == 0 && !g.leader.over {
		g.leader.computing, g.leader.since = true, g.leader.machine.run.now
		g.retime()
	}
}

// retime follows a change in the speed of any of its machines.
func (g *gang) retime() {
	if g.leader == nil || !g.leader.computing {
		return
	}
	g.leader.catchUp()
	g.rate = math.Inf(1)
	for _, a := range g.attempts {
		if g.rate = min(g.rate, a.machine.rate()); a.over {
			g.rate = 0
		}
	}
	g.leader.retime()
}

// leave follows the end of one of its attempts.
func (g *gang) leave(a *attempt, outcome wire.Outcome, accepted bool) {
	if accepted {
		g.fate = Ran
	} else if outcome == wire.Evicted && g.fate != Ran {
		g.fate = Evicted
	}
	if g.retime(); a == g.leader {
		delete(a.job.gangs, a.id)
	}
}
