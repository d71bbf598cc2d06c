package core

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file has the words of stories about policies.

// numbers reads a list such as 1,2.5,3.
func (o options) numbers(key string) (numbers []float64) {
	for text := range strings.FieldsFuncSeq(o[key], func(r rune) bool { return r == ',' }) {
		n, _ := strconv.ParseFloat(text, 64)
		numbers = append(numbers, n)
	}
	return numbers
}

// parents reads each task's parents by index: a diamond is -/1/1/2,3.
func (o options) parents() (graph [][]uint32) {
	for list := range strings.FieldsFuncSeq(o["parents"], func(r rune) bool { return r == '/' }) {
		var parents []uint32
		for _, index := range (options{"": strings.Trim(list, "-")}).numbers("") {
			parents = append(parents, uint32(index)-1)
		}
		graph = append(graph, parents)
	}
	return graph
}

func (s *story) inform(id int64) {
	hints := s.hints[id]
	hints.Sizes, hints.Inputs = slices.Clone(hints.Sizes), s.datasets[id].describe(s.core.Spec(id))
	s.core.Inform(id, s.core.config.Prepare(s.core.Spec(id), hints))
}

func (s *story) showPlan(j *job) {
	if j.plan == nil || len(j.plan.planned) == 0 {
		s.say("nothing is planned")
		return
	}
	for _, w := range s.core.workers {
		if l := j.plan.lanes[w]; l != nil && len(l.steps) > 0 {
			line := w.Name + " is to run"
			for _, step := range l.steps {
				line += fmt.Sprintf(" %d.%d", j.ID, step.task+1)
			}
			s.say("%s", line)
		}
	}
}

func (s *story) showSpeeds(j *job) {
	for _, w := range s.core.workers {
		s.say("%s takes %.0fs for a size of 1", w.Name, 1/s.core.speed(j, w))
	}
}

func (s *story) showPresence() {
	for i, m := range s.core.History().Machines {
		line := s.core.workers[i].Name + " was there"
		for _, span := range m.Up {
			line += fmt.Sprintf(" %.0f-%.0fs", span.From, span.To)
		}
		s.say("%s", line)
	}
}

// inventHistory gives a worker a past of a hundred spells that each lasted so many seconds, and
// has the core ask for a forecast.
func (s *story) inventHistory(name string, o options) {
	w, spell := s.core.named[name], (time.Duration(o.number("spells", 0)) * time.Second).Microseconds()
	for range 200 {
		w.Presence = slices.Insert(w.Presence, 0, w.Presence[0]-spell)
	}
	s.core.sightDue = 0
}

func (s *story) showRegime(j *job) {
	r := j.regime
	s.say("%s since %ds%s: %s", r.Policy, r.Since/1e6, strings.TrimSuffix(", after "+r.Before, ", after "), r.Reason)
}

// showWhy explains JOB or JOB.INDEX.
func (s *story) showWhy(name string) {
	var id int64
	var index uint32
	n, _ := fmt.Sscanf(name, "%d.%d", &id, &index)
	e, err := s.core.Why(id)
	if n == 2 {
		e, err = s.core.WhyTask(id, index-1)
	}
	s.must(err)
	s.say("%s", e.Summary)
	for _, x := range e.RuledOut {
		s.say("  rules out %d of %d: %s", x.Workers, e.Workers, x.Reason)
	}
	for _, rival := range e.Ahead {
		s.say("  ahead: job %d, with %d waiting", rival.Job, rival.Waiting)
	}
	for _, detail := range e.Details {
		s.say("  %s", detail)
	}
	for _, remedy := range e.Remedies {
		s.say("  > %s", remedy)
	}
}

func (s *story) advise() {
	for _, q := range s.questions {
		if q.search == nil {
			answer(s.core, q)
			s.say("a new forecast")
			continue
		}
		s.say("job %d: advice %s", q.search.job.ID, map[bool]string{true: "adopted", false: "ignored"}[answer(s.core, q)])
	}
	s.questions = nil
}

// answer searches to the end, and reports whether the core adopts the result.
func answer(c *Core, q *Question) bool {
	for more := true; more; {
		more = q.Advance()
	}
	if q.search == nil {
		c.Advise(q)
		return true
	}
	j := q.search.job
	before := j.plan
	c.Advise(q)
	return j.plan != before
}
