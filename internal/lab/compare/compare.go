// Package compare repeats simulations over several seeds, and estimates their figures.
package compare

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"sheaf/internal/lab/sim"
)

// Entry names one row. Case may be empty.
type Entry struct{ Case, Policy string }

// Config describes a comparison. Every entry is run with the same seeds, which count up
// from FirstSeed.
type Config struct {
	Entries   []Entry
	FirstSeed uint64
	Seeds     int
	// Traces keeps the trace of each entry's first seed.
	Traces bool
	// Run does one run of Entries[entry]. It is called concurrently.
	Run func(ctx context.Context, entry int, seed uint64, trace bool) (*sim.Result, error)
	// Progress may be nil, and is never called concurrently. A skipped run counts as done.
	Progress func(done, total int)
}

// Run returns a row for each entry, in order. The rows do not depend on the order in which
// runs end. A failed run marks its row and skips that row's later seeds.
//
// Given at least one entry and one seed, Run fails only if the context ends, or if every
// row failed, when its error wraps that of the first row.
func Run(ctx context.Context, c Config) ([]Row, error) {
	if len(c.Entries) == 0 || c.Seeds < 1 {
		return nil, errors.New("a comparison needs at least one policy and one seed")
	}
	r := runner{Config: c, series: make([]series, len(c.Entries))}
	for i := range r.series {
		r.series[i].results = make([]*sim.Result, c.Seeds)
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	// Every entry's first seed comes first, so that a hopeless entry seldom costs two runs.
	for i := 0; i < c.Seeds*len(c.Entries) && ctx.Err() == nil; i++ {
		group.Go(func() error { return r.run(ctx, i%len(c.Entries), i/len(c.Entries)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return r.rows()
}

// series holds the runs of one entry, by the index of their seed.
type series struct {
	results []*sim.Result
	// err is that of the earliest seed to fail, whose index is failedAt.
	err      error
	failedAt int
}

func (s *series) failedBefore(index int) bool { return s.err != nil && s.failedAt < index }

type runner struct {
	Config
	mu     sync.Mutex
	series []series
	done   int
}

// run does or skips one run. Its only error is the context's.
func (r *runner) run(ctx context.Context, entry, index int) error {
	s, seed := &r.series[entry], r.FirstSeed+uint64(index)
	r.mu.Lock()
	skip := s.failedBefore(index)
	r.mu.Unlock()

	var result *sim.Result
	var err error
	if !skip {
		result, err = r.Run(ctx, entry, seed, r.Traces && index == 0)
	}
	if err := ctx.Err(); err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	s.results[index] = result
	if err != nil && !s.failedBefore(index) {
		s.err, s.failedAt = fmt.Errorf("seed %d: %w", seed, err), index
	}
	r.done++
	if r.Progress != nil {
		r.Progress(r.done, r.Seeds*len(r.Entries))
	}
	return nil
}

func (r *runner) rows() ([]Row, error) {
	rows := make([]Row, len(r.Entries))
	failed := 0
	for i, s := range r.series {
		if s.err != nil {
			rows[i].Error = s.err.Error()
			failed++
		} else {
			rows[i] = summarise(s.results)
		}
		rows[i].Case, rows[i].Policy, rows[i].Seeds = r.Entries[i].Case, r.Entries[i].Policy, r.Seeds
	}
	if failed == 1 && len(rows) == 1 && r.Seeds == 1 {
		return nil, errors.Unwrap(r.series[0].err)
	} else if failed == len(rows) {
		name := strings.TrimPrefix(rows[0].Case+", "+rows[0].Policy, ", ")
		return nil, fmt.Errorf("%s: %w", name, r.series[0].err)
	}
	for _, rivals := range Rivals(rows) {
		relate(rows, r.series, rivals)
	}
	return rows, nil
}
