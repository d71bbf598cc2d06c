package sim

import (
	"math"
	"slices"
	"time"

	"sheaf/internal/core"
)

// A job is asked for its time of completion once predictAt of its work has ended, if it has at
// least leastPredicted tasks.
const (
	predictAt      = 0.25
	leastPredicted = 4
)

// prophecy is what the core said of a job, and what came of it.
type prophecy struct {
	job         *job
	work, ended float64
	eta         core.ETA
	asked       bool
	at, end     time.Duration
}

// noteEnd counts a task that has ended.
func (m *meter) noteEnd(j *job, work float64) {
	if len(j.Work) < leastPredicted {
		return
	}
	if j.prophecy == nil {
		j.prophecy = &prophecy{job: j}
		for _, each := range j.Work {
			j.prophecy.work += each
		}
	}
	p := j.prophecy
	if p.ended, p.end = p.ended+work, m.run.now; !p.asked && p.ended >= predictAt*p.work {
		p.asked, m.due = true, append(m.due, p)
	}
}

// predict asks the core about the jobs that are due, between its rounds.
func (m *meter) predict() {
	for _, p := range m.due {
		if view, _ := m.run.core.Job(int64(p.job.index + 1)); view.ETA.Known && !view.Status.Final() {
			p.eta, p.at, m.prophecies = view.ETA, m.run.now, append(m.prophecies, p)
		}
	}
	m.due = m.due[:0]
}

func (m *meter) judgePredictions() {
	var errors []float64
	held := 0.0
	for _, p := range m.prophecies {
		errors = append(errors, math.Abs((p.at+p.eta.Left-p.end).Seconds())/max(p.end.Seconds()-p.job.At, 1e-9))
		if left := p.end - p.at; left >= p.eta.Low && left <= p.eta.High {
			held++
		}
	}
	if slices.Sort(errors); len(errors) > 0 {
		m.PredictionError, m.PredictionHeld = &errors[len(errors)/2], new(held/float64(len(errors)))
	}
}
