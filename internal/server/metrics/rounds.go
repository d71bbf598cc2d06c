package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sheaf/internal/core"
	"sheaf/internal/server/present"
)

// Rounds counts what a grid's rounds do. It begins at zero with each grid, since a replay is no news.
type Rounds struct {
	rounds, writes prometheus.Histogram
	attempts       *prometheus.CounterVec
	succeeded      prometheus.Counter
}

// latencies reach from a write to a fast disk to a cluster's election.
var latencies = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// NewRounds has counted nothing.
func NewRounds() *Rounds {
	m := &Rounds{
		rounds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "sheaf_round_duration_seconds", Help: "Time of the scheduler's rounds, with their writes.", Buckets: latencies,
		}),
		writes: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "sheaf_journal_write_duration_seconds", Help: "Time that it took to make a round's facts durable.", Buckets: latencies,
		}),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sheaf_attempts_total", Help: "Attempts that have ended, by outcome.",
		}, []string{"outcome"}),
		succeeded: prometheus.NewCounter(prometheus.CounterOpts{Name: "sheaf_tasks_succeeded_total", Help: "Tasks that have succeeded."}),
	}
	for _, outcome := range present.Outcomes {
		m.attempts.WithLabelValues(string(outcome))
	}
	return m
}

// Round counts one that ends now.
func (m *Rounds) Round(began time.Time) { m.rounds.Observe(time.Since(began).Seconds()) }

// Written counts a write to the journal, and the records that it made durable.
// A batch is one attempt, and so is one that spans workers.
func (m *Rounds) Written(took time.Duration, records []core.Record) {
	m.writes.Observe(took.Seconds())
	for i := range records {
		r := &records[i]
		if outcome, ok := present.Outcomes[r.Usage.Outcome]; ok && r.Usage.Spec != nil && r.Usage.Leader == 0 {
			m.attempts.WithLabelValues(string(outcome)).Inc()
		}
		if r.Verdict == core.Succeeded {
			m.succeeded.Inc()
		}
	}
}
