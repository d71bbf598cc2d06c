package request

import (
	"cmp"
	"regexp"
	"slices"

	"sheaf/client"
	"sheaf/internal/match"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// This file turns the slots of a parallel environment into CPUs and nodes.

var spanning = regexp.MustCompile(`(?i)mpi|orte`)

// Spans reports whether a parallel environment is taken to span workers, which goes by its name.
func Spans(pe string) bool { return spanning.MatchString(pe) }

// divide chooses the most slots that were asked for and that the present workers could give, or else the least.
func (n *needs) divide(g *Grid, r *Request) error {
	if n.CPUs = int(max(n.numbers["slots"], 1)); r.PE == "" {
		return nil
	}
	ranges, err := parseSlots(r.Slots)
	if err != nil {
		return err
	}
	n.CPUs = int(slices.MinFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) }).First)
	if len(ranges) == 1 && ranges[0].Count() == 1 && !Spans(r.PE) {
		return nil
	}
	workers, err := n.suitable(g)
	// A job keeps the shape that it is given, so workers that take no work just now count if the rest are too few.
	working := slices.DeleteFunc(slices.Clone(workers), func(w client.Worker) bool { return w.State != "ready" && w.State != "owner" })
	if err != nil || n.shape(r, ranges, working) {
		return err
	}
	total := 0
	for _, w := range workers {
		total += w.Slots
	}
	if !n.shape(r, ranges, workers) && Spans(r.PE) && total >= n.CPUs {
		return Rejected("job rejected: %s slots do not divide into equal parts that the workers could take: ask for a range, such as %d-%d",
			r.Slots, max(n.CPUs*3/4, 1), n.CPUs)
	}
	return nil
}

// shape sets the CPUs and nodes that give the most slots on some workers, and reports whether any do.
func (n *needs) shape(r *Request, ranges []Range, workers []client.Worker) bool {
	var sizes []int
	for _, w := range workers {
		sizes = append(sizes, w.Slots)
	}
	if slices.SortFunc(sizes, func(a, b int) int { return b - a }); !Spans(r.PE) {
		sizes = sizes[:min(len(sizes), 1)]
	}
	best := int64(0)
	for i, size := range sizes { // each of the first i+1 workers has this many slots
		nodes := int64(i + 1)
		for _, wanted := range ranges {
			if each := min(int64(size), wanted.Last/nodes); each*nodes >= wanted.First && each*nodes > best {
				if best, n.CPUs = each*nodes, int(each); nodes > 1 {
					n.Nodes = int(nodes)
				}
			}
		}
	}
	return best > 0
}

// suitable lists the workers that are present, and meet the hard wishes.
func (n *needs) suitable(g *Grid) (found []client.Worker, _ error) {
	workers, err := g.Workers()
	if err != nil {
		return nil, err
	}
	conditions, err := match.Compile(n.Require)
	for _, w := range workers {
		machine := wire.Machine{Hostname: w.Hostname, OS: w.OS, Arch: w.Arch, Cores: w.Cores, Labels: w.Labels, Capacity: policy.Resources{CPUs: w.Slots, Memory: w.Memory}}
		facts := match.FactsOf(w.Name, &machine, wire.Vitals{})
		serves := n.Queues == nil || w.Queues == nil || slices.ContainsFunc(w.Queues, func(q string) bool { return slices.Contains(n.Queues, q) })
		if w.State != "lost" && serves && n.fitsOn(&w) && !slices.ContainsFunc(conditions, func(c match.Condition) bool { return !c.Holds(facts) }) {
			found = append(found, w)
		}
	}
	return found, err
}

// fitsOn goes by GPUs, memory, and countable resources.
func (n *needs) fitsOn(w *client.Worker) bool {
	for name, count := range n.Resources {
		if w.Resources[name] < count && !n.gridWide[name] {
			return false
		}
	}
	return float64(w.GPUs) >= n.GPUs && w.Memory >= n.Memory
}
