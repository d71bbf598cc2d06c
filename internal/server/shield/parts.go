package shield

import "sheaf/policy"

// This file has a wrapper for each of a policy's parts, and for each set of the optional interfaces by
// which the core tells their kinds apart.

type trigger struct {
	guard
	inner policy.Trigger
}

func (t trigger) Choose(s policy.Situation) (name, reason string) {
	if trouble := t.try(func() { name, reason = t.inner.Choose(s) }); trouble != "" {
		return policy.Default, trouble
	}
	return name, reason
}

type ranking struct {
	guard
	inner policy.Ranking
}

func (r ranking) Rank(w policy.Workload) (ranks []float64) {
	r.try(func() { ranks = r.inner.Rank(w) })
	return ranks
}

type replication struct {
	guard
	inner policy.Replication
}

func (r replication) Copy(t policy.Tail) (copies policy.Copies) {
	r.try(func() { copies = r.inner.Copy(t) })
	return copies
}

type placement struct {
	guard
	inner policy.Placement
}

func (p placement) Place(r policy.Round) []policy.Choice { return p.choose(r, p.inner.Place) }

type picker struct{ placement }

func (picker) Picks() {}

type planner struct {
	guard
	inner policy.Planner
}

func (p planner) Plan(r policy.Round) []policy.Choice { return p.choose(r, p.inner.Plan) }

type searcher struct{ planner }

func (s searcher) Search(r policy.Round) policy.Search {
	found := &search{guard: s.guard}
	s.try(func() { found.inner = s.inner.(policy.Searcher).Search(r) })
	return found
}

// search is over, and has found nothing, once inner is nil.
type search struct {
	guard
	inner policy.Search
}

func (s *search) Advance(steps int64) (over bool) {
	if s.inner != nil && s.try(func() { over = s.inner.Advance(steps) }) != "" {
		s.inner = nil
	}
	return over || s.inner == nil
}

func (s *search) Best() (choices []policy.Choice) {
	if s.inner != nil {
		s.try(func() { choices = s.inner.Best() })
	}
	return choices
}

type graphs struct{}

func (graphs) PlansGraphs() {}

func wrapPlanner(g guard, inner policy.Planner) policy.Planner {
	p := planner{g, inner}
	_, searches := inner.(policy.Searcher)
	switch _, plansGraphs := inner.(policy.GraphPlanner); {
	case searches && plansGraphs:
		return struct {
			searcher
			graphs
		}{searcher: searcher{p}}
	case searches:
		return searcher{p}
	case plansGraphs:
		return struct {
			planner
			graphs
		}{planner: p}
	}
	return p
}
