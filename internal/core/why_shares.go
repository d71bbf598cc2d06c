package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// This file explains what users, queues and limits have to do with a wait.

// whyLimited names the limit or the countable resource that holds a job back, if any does.
func (c *Core) whyLimited(j *job, fit []*worker, e *Explanation) string {
	k, s := j.class, j.Spec
	defer c.withoutEarmarks()()
	if most := j.user.rules.MaxCPUs; most > 0 && j.user.assigned+s.CPUs() > most {
		e.remedy("The administrator can raise max-cpus for %s", s.Owner)
		return fmt.Sprintf("%s may use %s at once, and holds %d", s.Owner, count(most, "CPU"), j.user.assigned)
	}
	for _, r := range s.Resources {
		if total, shared := c.config.Layout.Resources[r.Name]; shared && c.spareIn(account{ofResource, r.Name, ""}, total, r.Count) == 0 {
			return fmt.Sprintf("a task needs %d of %s, and %d of the grid's %d are in use", r.Count, r.Name, c.booked[account{ofResource, r.Name, ""}], total)
		}
	}
	if slices.ContainsFunc(fit, func(w *worker) bool { return c.countedOn(k, w) > 0 }) && !slices.ContainsFunc(fit, func(w *worker) bool {
		return w.free.Holds(s.Run.Needs) > 0 && c.countedOn(k, w) == 0
	}) && s.Nodes == 0 {
		return ""
	}
	for _, w := range fit {
		q := k.firstQueue(c.seat(w))
		switch {
		case c.holds(j, w) > 0 && s.Nodes == 0:
			return ""
		case q != nil && q.MaxCPUs > 0 && c.spareIn(account{ofQueue, q.Name, ""}, q.MaxCPUs, s.CPUs()) == 0:
			return fmt.Sprintf("the queue %s may run %s at once, and has %d in use", q.Name, count(q.MaxCPUs, "CPU"), c.booked[account{ofQueue, q.Name, ""}])
		case q != nil && c.roomIn(q, k, s.CPUs()) == 0:
			return fmt.Sprintf("the queue %s gives a user %s at once, and %s holds %d", q.Name, count(q.MaxCPUsPerUser, "CPU"), s.Owner, c.booked[account{ofQueueUser, q.Name, s.Owner}])
		case c.ownedOn(k, w) == 0:
			return fmt.Sprintf("the workers that have %s are using it", resourceNames(j))
		case c.gpuRoom(s.GPUShare, w) == 0:
			return fmt.Sprintf("no GPU has a part of %g free", float64(s.GPUShare)/wholeGPU)
		}
	}
	return ""
}

func resourceNames(j *job) string {
	var names []string
	for _, r := range j.Spec.Resources {
		names = append(names, r.Name)
	}
	return english.OxfordWordSeries(names, "and")
}

// tellShares says in plain words how the order treats a job's owner.
func (c *Core) tellShares(j *job, e *Explanation) {
	if len(c.active) < 2 || c.sharer == nil && c.rater == nil {
		return
	}
	if c.rater != nil {
		e.detail("The order %s last put it in place %d of %d, and thinks again whenever slots come free",
			c.config.OrderName, slices.Index(c.queue, j)+1, len(c.queue))
		return
	}
	views := slices.DeleteFunc(c.Shares(), func(v ShareView) bool { return v.Part == 0 })
	i := slices.IndexFunc(views, func(v ShareView) bool { return v.User == j.Spec.Owner })
	if i < 0 || len(views) < 2 {
		return
	}
	own, cpus := views[i], c.contested()
	e.detail("%s share %s. %s has %s of their shares, which is %s%s holds %d",
		count(len(views), "user"), count(cpus, "CPU"), own.User, percent(own.Part), cpusOf(own.Part*float64(cpus)), own.correction(cpus), own.Held)
	others := slices.DeleteFunc(views, func(v ShareView) bool { return v.User == own.User })
	slices.SortStableFunc(others, func(a, b ShareView) int { return cmp.Compare(b.Held, a.Held) })
	var holdings []string
	for _, v := range others[:min(len(others), maxNamed)] {
		holdings = append(holdings, fmt.Sprintf("%s holds %d and is due %s", v.User, v.Held, humanize.FtoaWithDigits(v.Due, 1)))
	}
	e.detail("Of the others, %s", strings.Join(holdings, "; "))
	if slices.ContainsFunc(e.Ahead, func(r Rival) bool { return r.User != own.User }) {
		e.detail("A free slot goes to the user who is furthest below their due, and for now that is not %s", own.User)
	} else {
		e.detail("%s is furthest below their due, and gets the next free slots; running tasks are not stopped for that", own.User)
	}
}

func (v ShareView) correction(cpus int) string {
	switch change := v.Due - v.Part*float64(cpus); {
	case math.Abs(change) < 0.1:
		return ", and"
	case change > 0:
		return fmt.Sprintf(". Having used less than that lately, %s is due %s, and", v.User, humanize.FtoaWithDigits(v.Due, 1))
	}
	return fmt.Sprintf(". Having used more than that lately, %s is due %s, and", v.User, humanize.FtoaWithDigits(v.Due, 1))
}

func percent(part float64) string { return humanize.FtoaWithDigits(100*part, 1) + "%" }

func cpusOf(n float64) string {
	if text := humanize.FtoaWithDigits(n, 1); text != "1" {
		return text + " CPUs"
	}
	return "1 CPU"
}
