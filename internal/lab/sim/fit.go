package sim

import (
	"errors"
	"fmt"
	"slices"

	"sheaf/internal/lab/model"
	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// checkFit refuses at once a job that the layout would, or that the machines could never run.
func (r *run) checkFit() error {
	world := r.world
	if len(world.Jobs) == 0 || len(world.Machines) == 0 {
		return errors.New("a simulation needs at least one job and one machine")
	}
	named := map[string]bool{}
	for i := range world.Machines {
		if name := world.Machines[i].Name; named[name] {
			return fmt.Errorf("two workers are named %q: rename one, in its group or its table", name)
		}
		named[world.Machines[i].Name] = true
	}
	seats, err := r.seats()
	if err != nil {
		return err
	}
	fits, seated, widest := map[policy.Resources]bool{}, map[string]bool{}, 0
	for i := range world.Jobs {
		j := &world.Jobs[i]
		needs := policy.Resources{CPUs: j.CPUs, Memory: j.Memory}
		for k := 0; k < len(world.Machines) && !fits[needs]; k++ {
			fits[needs], widest = capacity(&world.Machines[k]).Holds(needs) > 0, max(widest, world.Machines[k].Slots)
		}
		switch {
		case !fits[needs] && j.CPUs > widest:
			return fmt.Errorf("%s needs %d CPUs for a task, and the largest machine has %d slots", describe(j), j.CPUs, widest)
		case !fits[needs]:
			return fmt.Errorf("%s needs more memory for a task than any machine with enough slots has", describe(j))
		case !hasSpace(world, j):
			return fmt.Errorf("%s has larger inputs for a task than any machine that could run it has cache for", describe(j))
		}
		s, err := r.admit(j)
		if err != nil {
			return fmt.Errorf("%s is refused: %w", describe(j), err)
		}
		if s.Nodes == 0 && s.Resources == nil && r.config.Layout.Queues == nil {
			continue
		}
		queues, _ := r.config.Layout.Open(s) // it was admitted
		if key := fmt.Sprint(needs, s.Nodes, s.Resources, queueNames(queues)); !seated[key] {
			if err := r.checkSeats(s, queues, seats); err != nil {
				return fmt.Errorf("%s %w", describe(j), err)
			}
			seated[key] = true
		}
	}
	return nil
}

// seats finds each machine's place in the layout, as far as that is known before the run.
func (r *run) seats() ([]layout.Seat, error) {
	seats := make([]layout.Seat, len(r.world.Machines))
	for i := range seats {
		m := &r.world.Machines[i]
		seats[i] = r.seat(m, m.Speed)
		if m.Owner != nil && m.Owner.Default && m.Owner.Share == 0 && seats[i].Stance.Reaction == string(model.Background) {
			return nil, fmt.Errorf("the policy group %s runs tasks in the background on %s: give its owner a share, the part of the speed that they lose",
				seats[i].PolicyGroup, m.Name)
		}
		if m.Steps != nil && m.Benchmark == 0 { // a rule may go by the speed at which it joins
			seats[i].Queues = r.config.Layout.Queues
		}
	}
	return seats, nil
}

// checkSeats wants enough machines for a task, with its resources and in one of its queues.
func (r *run) checkSeats(s *spec.Job, queues []*layout.Queue, seats []layout.Seat) error {
	var able []layout.Seat
	for i, seat := range seats {
		if capacity(&r.world.Machines[i]).Holds(s.Run.Needs) > 0 {
			able = append(able, seat)
		}
	}
	for _, need := range s.Resources {
		if _, shared := r.config.Layout.Resources[need.Name]; shared {
			continue
		}
		if able = slices.DeleteFunc(able, func(seat layout.Seat) bool { return seat.Resources[need.Name] < need.Count }); len(able) == 0 {
			return fmt.Errorf("needs %d of %s for a task, and no machine that could run it has that: add it to the resources of the pool or the configuration",
				need.Count, need.Name)
		}
	}
	if len(able) < s.Nodes {
		return fmt.Errorf("needs %d machines for a task, and the pool has %d that could run it", s.Nodes, len(able))
	}
	most := 0
	for _, q := range queues {
		most = max(most, len(slices.DeleteFunc(slices.Clone(able), func(seat layout.Seat) bool { return !slices.Contains(seat.Queues, q) })))
	}
	switch {
	case queues == nil || most >= max(s.Nodes, 1):
		return nil
	case most == 0:
		return fmt.Errorf("has no machine that could run it in its queues, %v: check their workers against the pool's names and labels", queueNames(queues))
	}
	return fmt.Errorf("needs %d machines in one queue for a task, and its queues, %v, have at most %d that could run it", s.Nodes, queueNames(queues), most)
}

func queueNames(queues []*layout.Queue) (names []string) {
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return names
}

func describe(j *model.Job) string {
	switch {
	case j.Origin != "":
		return j.Origin + ": the job"
	case j.Name != "":
		return "the job " + j.Name
	}
	return "the job"
}
