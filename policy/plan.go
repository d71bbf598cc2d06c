package policy

import (
	"cmp"
	"math"
	"slices"

	"sheaf/internal/mapping"
)

const (
	// planSteps bounds a heuristic that weighs every task against every slot for each task
	// that it maps. It is a few milliseconds' work, and covers 512 tasks on 16 slots.
	planSteps = 1 << 21
	// A search on the dispatch path gets so many steps for each pair of a task and a slot,
	// up to quickSteps.
	quickStepsPerCell = 400
	quickSteps        = 400_000
)

// matrix is some of a round's tasks as a mapping problem, whose machines are slots.
type matrix struct {
	mapping.Problem
	tasks   []int // by row
	workers []int // by column
}

// newMatrix takes the first n tasks. It puts them in order of position, since that breaks ties.
func newMatrix(r *Round, n int, time func(task, worker int) float64) *matrix {
	m := &matrix{tasks: ordered(n)}
	slices.SortFunc(m.tasks, func(a, b int) int { return cmp.Compare(r.Tasks[a].Position, r.Tasks[b].Position) })
	for w := range r.Workers {
		for _, free := range r.Workers[w].Slots[:min(n, len(r.Workers[w].Slots))] {
			m.workers, m.Ready = append(m.workers, w), append(m.Ready, free)
		}
	}
	m.Tasks, m.Machines, m.Times = n, len(m.workers), make([]float64, 0, n*len(m.workers))
	for _, task := range m.tasks {
		for _, w := range m.workers {
			m.Times = append(m.Times, time(task, w))
		}
	}
	return m
}

func (m *matrix) choices(pairs []mapping.Pair, reason string) []Choice {
	// A worker has one queue for all its slots, so the tasks must be in order of their starts.
	starts, free := make([]float64, m.Tasks), slices.Clone(m.Ready)
	for _, p := range pairs {
		starts[p.Task] = free[p.Machine]
		free[p.Machine] += m.Times[p.Task*m.Machines+p.Machine]
	}
	slices.SortStableFunc(pairs, func(a, b mapping.Pair) int { return cmp.Compare(starts[a.Task], starts[b.Task]) })
	choices := make([]Choice, len(pairs))
	for i, p := range pairs {
		choices[i] = Choice{m.tasks[p.Task], m.workers[p.Machine], reason}
	}
	return choices
}

// affordable is how many of a round's tasks can be mapped as a batch within planSteps.
func affordable(r *Round) int {
	slots := 0
	for w := range r.Workers {
		slots += min(len(r.Workers[w].Slots), len(r.Tasks))
	}
	return min(len(r.Tasks), max(int(math.Sqrt(2*planSteps/float64(slots))), 1))
}

// listed maps each task in turn.
type listed struct {
	heuristic mapping.Heuristic
	reason    string
}

func (p listed) Plan(r Round) []Choice {
	m := newMatrix(&r, len(r.Tasks), r.Time)
	return m.choices(p.heuristic(&m.Problem), p.reason)
}

// batch maps the tasks that rank first as a whole.
type batch struct {
	heuristic mapping.Heuristic
	// bySite makes the slots of a site one alternative, and not only those of a worker.
	bySite bool
	reason string
}

func (p batch) Plan(r Round) []Choice {
	m := newMatrix(&r, affordable(&r), r.Time)
	if m.Sites = m.workers; p.bySite {
		sites := map[string]int{}
		m.Sites = make([]int, m.Machines)
		for i, w := range m.workers {
			if _, known := sites[r.Workers[w].Site]; !known {
				sites[r.Workers[w].Site] = len(sites)
			}
			m.Sites[i] = sites[r.Workers[w].Site]
		}
	}
	return m.choices(p.heuristic(&m.Problem), p.reason)
}

// fpltf is "fastest processor to largest task first", from Sathia Bhama et al. Their measure
// of a node is no time, so it is scaled by the pool's mean memory and only ranks.
type fpltf struct{}

func (fpltf) Plan(r Round) []Choice {
	const heaviestLoad = 0.99
	room := func(w *Worker) float64 { return float64(max(w.FreeMemory+w.Cache, 1)) }
	mean := 0.0
	for w := range r.Workers {
		mean += room(&r.Workers[w]) / float64(len(r.Workers))
	}
	choices := make([]Choice, len(r.Tasks))
	for task := range r.Tasks {
		best, least := 0, math.Inf(1)
		for i := range r.Workers {
			w := &r.Workers[i]
			if cost := w.Slots[0] + r.Time(task, i)/(room(w)/mean*(1-min(w.Load, heaviestLoad))); cost < least {
				best, least = i, cost
			}
		}
		slots := r.Workers[best].Slots
		slots[0] += r.Time(task, best)
		slices.Sort(slots)
		choices[task] = Choice{task, best, "best by speed, free memory and load"}
	}
	return choices
}

// searcher plans by one of the searches.
type searcher struct {
	name  string
	begin func(*mapping.Problem, uint64) mapping.Search
}

func searching(name, summary string, begin func(*mapping.Problem, uint64) mapping.Search) Policy {
	return Policy{Name: name, Summary: summary, Ranking: largest{}, Planner: searcher{name, begin}}
}

func (p searcher) Plan(r Round) []Choice {
	s := p.search(&r, affordable(&r))
	s.Advance(int64(min(len(s.Times)*quickStepsPerCell, quickSteps)))
	return s.Best()
}

func (p searcher) Search(r Round) Search { return p.search(&r, len(r.Tasks)) }

func (p searcher) search(r *Round, n int) *search {
	m := newMatrix(r, n, r.Time)
	return &search{m, p.begin(&m.Problem, uint64(r.Job.ID)), "best plan that " + p.name + " found"}
}

type search struct {
	*matrix
	mapping.Search
	reason string
}

// Best runs each slot's long tasks first, which leaves the short ones to even out surprises.
func (s *search) Best() []Choice {
	var pairs []mapping.Pair
	for task, machine := range s.Search.Best() {
		pairs = append(pairs, mapping.Pair{Task: task, Machine: machine})
	}
	time := func(p mapping.Pair) float64 { return s.Times[p.Task*s.Machines+p.Machine] }
	slices.SortStableFunc(pairs, func(a, b mapping.Pair) int { return cmp.Compare(time(b), time(a)) })
	return s.choices(pairs, s.reason)
}
