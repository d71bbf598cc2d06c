// Package petri models a dispatcher and its resources as a generalised stochastic Petri
// net, and finds the steady state: from the net's Markov chain if that is small enough,
// and otherwise by simulating the net.
package petri

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The dispatch policies. Each chooses among the resources whose queue for the task's
// class has room, and splits ties evenly.
const (
	// System takes the resource that holds the fewest tasks, of both classes together.
	System = "system"
	// Application takes the resource with the highest matching value.
	Application = "application"
	// Reflective is System while tasks / resources >= BA, and otherwise Application. The
	// task being dispatched counts.
	Reflective = "reflective"
)

// Limits on a model.
const (
	// MaxResources keeps a simulation to seconds: each arrival weighs every resource.
	MaxResources = 200
	MaxRoom      = 1_000_000

	minRate, maxRate = 1e-9, 1e9
	// maxSpread bounds the ratio of two rates. Far beyond it, a slow transition moves an
	// iteration by less than rounding does, and a wrong answer would look converged.
	maxSpread = 1e6
	maxBA     = 1e6
)

// Params describe a model.
type Params struct {
	// Arrival has the Poisson rate of each class: one, or high and then low priority.
	Arrival []float64
	// Service has the exponential rate of each resource.
	Service []float64
	// Room is how many tasks of each class a resource holds, the running one included.
	Room   int
	Policy string
	// Match has each resource's matching value. If it is nil the service rates stand in.
	Match []float64
	// BA is Reflective's threshold.
	BA float64
}

func (p Params) check() error {
	switch m := len(p.Service); {
	case len(p.Arrival) < 1 || len(p.Arrival) > 2:
		return fmt.Errorf("%d arrival rates: give one, or two for high and low priority", len(p.Arrival))
	case m < 1 || m > MaxResources:
		return fmt.Errorf("%d resources: give 1 to %d", m, MaxResources)
	case p.Room < 1 || p.Room > MaxRoom:
		return fmt.Errorf("room for %d tasks: give 1 to %d", p.Room, MaxRoom)
	case p.Policy != System && p.Policy != Application && p.Policy != Reflective:
		return fmt.Errorf("no policy named %q: choose %s, %s or %s", p.Policy, System, Application, Reflective)
	case p.Match != nil && len(p.Match) != m:
		return fmt.Errorf("give one matching value for each resource: %d, not %d", m, len(p.Match))
	case slices.ContainsFunc(p.Match, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }):
		return errors.New("matching values must be finite numbers")
	case p.Policy == Reflective && (math.IsNaN(p.BA) || p.BA <= 0 || p.BA > maxBA):
		return fmt.Errorf("a BA of %g: give more than 0 and at most %.0f", p.BA, maxBA)
	}
	if err := errors.Join(checkRates("an arrival", p.Arrival), checkRates("a service", p.Service)); err != nil {
		return err
	}
	rates := slices.Concat(p.Arrival, p.Service)
	if low, high := slices.Min(rates), slices.Max(rates); high > low*maxSpread {
		return fmt.Errorf("the rates %g and %g are too far apart: keep all within a factor of %.0f", low, high, maxSpread)
	}
	return nil
}

func checkRates(kind string, rates []float64) error {
	for _, rate := range rates {
		if math.IsNaN(rate) || rate < minRate || rate > maxRate {
			return fmt.Errorf("%s rate of %g: give a number from %g to %g", kind, rate, minRate, maxRate)
		}
	}
	return nil
}

// A Model is the net for some Params, and what its parts stand for.
type Model struct {
	params  Params
	net     net
	classes []class
}

// class has the numbers of one priority class's places and transitions.
type class struct {
	name           string
	arrive, reject int
	// queue and serve go by resource.
	queue, serve []int
}

// Priorities of the immediate transitions. Those of Application rise from the last.
const (
	rejectPriority = iota + 1
	systemPriority
	applicationPriority
)

// New builds the net. An error says which parameter is wrong.
func New(p Params) (*Model, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if p.Match == nil {
		p.Match = p.Service
	}
	m := &Model{params: p}
	names := []string{"task"}
	if len(p.Arrival) == 2 {
		names = []string{"high", "low"}
	}
	for _, name := range names {
		c := class{name: name}
		for j := range p.Service {
			c.queue = append(c.queue, m.net.addPlace(fmt.Sprintf("queue_%s_%d", name, j)))
		}
		m.classes = append(m.classes, c)
	}
	// Reflective needs the number of tasks. A place that counts them makes its switch an
	// ordinary inhibitor arc.
	var counter []int
	if p.Policy == Reflective {
		counter = []int{m.net.addPlace("tasks")}
	}
	for i := range m.classes {
		m.addDispatcher(i, counter)
		m.addService(i, counter)
	}
	return m, nil
}

// addDispatcher lets a class's tasks arrive, and either join a queue or be rejected.
func (m *Model) addDispatcher(i int, counter []int) {
	c, p := &m.classes[i], m.params
	arrived := []int{m.net.addPlace("arrived_" + c.name)}
	counted := slices.Concat(arrived, counter)
	c.arrive = m.net.addTransition(transition{name: "arrive_" + c.name, rate: p.Arrival[i], out: counted})
	c.reject = m.net.addTransition(transition{name: "reject_" + c.name, in: counted, priority: rejectPriority, weight: 1})

	values := slices.Compact(slices.Sorted(slices.Values(p.Match)))
	for j, queue := range c.queue {
		dispatch := func(policy string, priority int) transition {
			return transition{
				name: fmt.Sprintf("%s_%s_%d", policy, c.name, j), in: arrived, out: []int{queue},
				inhibitors: []inhibitor{{queue, p.Room}}, priority: priority, weight: 1,
			}
		}
		if p.Policy != System {
			t := dispatch(Application, applicationPriority+slices.Index(values, p.Match[j]))
			if p.Policy == Reflective {
				t.inhibitors = append(t.inhibitors, inhibitor{counter[0], threshold(p.BA, len(c.queue))})
			}
			m.net.addTransition(t)
		}
		if p.Policy != Application {
			t := dispatch(System, systemPriority)
			for _, each := range m.classes {
				t.fewest = append(t.fewest, each.queue[j])
			}
			m.net.addTransition(t)
		}
	}
}

// addService lets each resource serve a class while it holds nothing of a higher one.
func (m *Model) addService(i int, counter []int) {
	c := &m.classes[i]
	for j, queue := range c.queue {
		t := transition{name: fmt.Sprintf("serve_%s_%d", c.name, j), rate: m.params.Service[j], in: append([]int{queue}, counter...)}
		for _, higher := range m.classes[:i] {
			t.inhibitors = append(t.inhibitors, inhibitor{higher.queue[j], 1})
		}
		c.serve = append(c.serve, m.net.addTransition(t))
	}
}

// threshold is the least number of tasks with tasks / resources >= ba. The product alone
// will not do: 0.07 * 100 rounds to just over 7.
func threshold(ba float64, resources int) int {
	tasks := int(ba * float64(resources))
	if float64(tasks)/float64(resources) < ba {
		tasks++
	}
	return tasks
}

// states is the number of tangible markings, or +Inf. Under every policy the queues can
// fill up and then drain to any lengths, the low class first.
func (m *Model) states() float64 {
	return math.Pow(float64(m.params.Room+1), float64(len(m.classes)*len(m.params.Service)))
}
