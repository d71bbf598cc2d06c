package policy

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"sheaf/internal/tuning"
)

// This file has the job orders that know of users.

// fairShare divides the grid by shares, and corrects that by past use. Going by past use alone would
// hand a newcomer the whole grid until they had caught up. Going by shares alone would be unfair
// wherever slots cannot be divided in proportion.
type fairShare struct{}

const (
	// A user who is one percent of all past use short gets repayGain percent of the grid on top.
	repayGain = 20
	// That is at most maxRepay of their part, or one CPU.
	maxRepay = 0.5
	// Past use counts as at least leastPast seconds of the whole grid, so that a trifle is not repaid in full.
	leastPast = 600
)

func (fairShare) Compare(a, b Job) int {
	// As an unsigned number, the deadline before 0 is the last of all.
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(uint64(a.Deadline-1), uint64(b.Deadline-1)), cmp.Compare(a.ID, b.ID))
}

func (fairShare) Backfill() Backfill { return ByEstimate }

func (fairShare) Share(users []User, cpus int) []float64 {
	var shares, past float64
	for _, u := range users {
		shares, past = shares+u.Shares, past+u.Used
	}
	due, grid := make([]float64, len(users)), float64(max(cpus, 1))
	for i, u := range users {
		part := u.Shares / shares
		owed, most := repayGain*grid*(part*past-u.Used)/max(past, leastPast*grid), max(maxRepay*part*grid, 1)
		due[i] = part*grid + min(max(owed, -most), most)
		if owed < -maxRepay*part*grid && overdrawn(u, due[i]) {
			due[i] -= float64(u.Last.CPUs)
		}
	}
	return due
}

// overdrawn reports whether a user's last task took them further above their due, in CPU time, than they have
// been below it since. Without a pause for that, a user whose tasks are wider than their due would be below
// it after each one, start the next at once, and never repay.
func overdrawn(u User, due float64) bool {
	short := due - float64(u.Held)
	return short > 0 && (float64(u.Last.CPUs)-short)*u.Last.For.Seconds() > short*u.Last.Ago.Seconds()
}

type gridEngine tuning.GridEngine

// Tuned is for [tuning.Apply].
func (gridEngine) Tuned(weights tuning.GridEngine) any { return gridEngine(weights) }

// Compare orders one user's jobs, among which that user's tickets are divided.
func (gridEngine) Compare(a, b Job) int { return fairShare{}.Compare(a, b) }

// Backfill goes by estimates.
func (gridEngine) Backfill() Backfill { return ByEstimate }

// Rate implements [Rater].
func (g gridEngine) Rate(c Contest) []float64 {
	urgency, priority := make([]float64, len(c.Jobs)), make([]float64, len(c.Jobs))
	for i, j := range c.Jobs {
		if urgency[i], priority[i] = float64(j.Width)+g.Waiting*j.Age.Hours(), float64(j.Priority); j.Deadline != 0 {
			urgency[i] += g.Deadline / max(j.Left, time.Second).Hours()
		}
	}
	return weigh([][]float64{overMost(urgency), tickets(c), overRange(priority)}, g.Urgency, g.Tickets, g.Priority)
}

// tickets is 1 for the waiting job whose user is furthest below their due, and less the further another's
// is behind that. A user's waiting jobs count as started, for that user's later ones.
func tickets(c Contest) []float64 {
	// A user who is ahead by halving of their part of the grid has half the tickets.
	const halving = 0.125
	shares := 0.0
	for _, u := range c.Users {
		shares += u.Shares
	}
	due, values, least := fairShare{}.Share(c.Users, c.CPUs), make([]float64, len(c.Jobs)), math.Inf(1)
	for i, j := range c.Jobs {
		u := c.Users[j.UserIndex]
		part, grid := u.Shares/shares, float64(max(c.CPUs, 1))
		if values[i] = (float64(u.Held) - due[j.UserIndex]) / (part * grid); j.Fits && part < 1 {
			// The others count as if they had taken its room, which it would then have to drain again.
			values[i] -= float64(j.Width-1) / ((1 - part) * grid)
		}
		if j.Waits {
			least, due[j.UserIndex] = min(least, values[i]), due[j.UserIndex]-float64(j.Width)
		}
	}
	for i, excess := range values {
		values[i] = halving / (halving + max(excess-least, 0))
	}
	return values
}

type techila tuning.Techila

// Tuned is for [tuning.Apply].
func (techila) Tuned(weights tuning.Techila) any { return techila(weights) }

// DrawsLots implements [tuning.Lottery].
func (techila) DrawsLots() {}

// Compare orders the jobs that have yet to take part in a draw.
func (techila) Compare(a, b Job) int { return arrival{}.Compare(a, b) }

// Backfill goes by estimates.
func (techila) Backfill() Backfill { return ByEstimate }

// Rate implements [Rater].
func (t techila) Rate(c Contest) []float64 {
	// A job that is best in every term has mostTickets, and one that is worst has one.
	const mostTickets = 1000
	terms := newTerms(6, len(c.Jobs))
	for i, j := range c.Jobs {
		for k, value := range [...]float64{
			-float64(c.Users[j.UserIndex].Priority), -float64(j.Priority), -j.Age.Seconds(), j.Used, float64(j.Running), float64(j.ID),
		} {
			terms[k][i] = value
		}
	}
	for _, term := range terms {
		overRange(term)
	}
	values, lots := weigh(terms, t.UserPriority, t.JobPriority, t.Age, t.CPUTime, t.Running, t.Submission), rand.New(rand.NewPCG(c.Draw, 0))
	worst := max(t.UserPriority+t.JobPriority+t.Age+t.CPUTime+t.Running+t.Submission, math.SmallestNonzeroFloat64)
	for i, value := range values { // the smallest of n exponential numbers is one such number over n
		values[i] = -lots.ExpFloat64() / math.Pow(mostTickets, 1-value/worst)
	}
	return values
}

func newTerms(terms, jobs int) [][]float64 {
	all := make([][]float64, terms)
	for i := range all {
		all[i] = make([]float64, jobs)
	}
	return all
}

func weigh(terms [][]float64, weights ...float64) []float64 {
	sums := make([]float64, len(terms[0]))
	for k, term := range terms {
		for i, value := range term {
			sums[i] += weights[k] * value
		}
	}
	return sums
}

// overRange scales values so that the least is 0 and the most 1, and overMost so that 0 stays.
func overRange(values []float64) []float64 {
	least := math.Inf(1)
	for _, v := range values {
		least = min(least, v)
	}
	for i := range values {
		values[i] -= least
	}
	return overMost(values)
}

func overMost(values []float64) []float64 {
	most := math.SmallestNonzeroFloat64
	for _, v := range values {
		most = max(most, v)
	}
	for i := range values {
		values[i] /= most
	}
	return values
}
