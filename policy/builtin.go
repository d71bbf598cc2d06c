package policy

import (
	"slices"

	"sheaf/internal/mapping"
	"sheaf/internal/tuning"
)

// The policy and the job order of a grid that names no other.
const (
	Default      = "auto"
	DefaultOrder = "fair-share"
)

// Builtin returns the policies that come with Sheaf.
func Builtin() []Policy {
	return slices.Concat(own(), published(), reflective(), orders())
}

func own() []Policy {
	return []Policy{
		{Name: Default, Summary: "switches among queue, fit and foresee by load, speeds, sizes and the forecast",
			Trigger: auto{}, Ranking: upward{}, Placement: spread{}, Replication: odds{}, MindsData: true},
		{Name: "queue", Summary: "the longest task first, to the fastest free slot", Ranking: upward{}, Placement: spread{}, MindsData: true},
		{Name: "fit", Summary: "each free slot gets the longest task that it should finish in time", Ranking: upward{}, Placement: fit{}, MindsData: true},
		{Name: "foresee", Summary: "heft, with the risk that a worker leaves counted as time", Ranking: upward{}, Planner: foresee{}, MindsData: true},
	}
}

func published() []Policy {
	return []Policy{
		{Name: "fcfs", Summary: "tasks in order, each to the first free slot; as an order, no job overtakes another",
			Order: arrival{NoBackfill}, Placement: fcfs{}},
		{Name: "replica", Summary: "fcfs, then every free slot copies the task with the fewest instances",
			Placement: fcfs{}, Replication: replica{}},
		{Name: "sequence", Summary: "the worker with the lowest sequence number, then the least load (Grid Engine)",
			Placement: sequence{}},
		{Name: "benchmark", Summary: "the worker with the most free benchmark power (Techila)", Placement: benchmark{}},

		{Name: "ssfn", Summary: "the shortest task first, to the fastest free worker", Ranking: smallest{}, Placement: fastest{}},
		{Name: "lsfn", Summary: "the longest task first, to the fastest free worker", Ranking: largest{}, Placement: fastest{}},
		{Name: "pf", Summary: "by power and then size, each high, medium, low, to the fastest free worker",
			Ranking: byThirds{High, Medium, Low}, Placement: fastest{}},
		{Name: "midsfn", Summary: "by power and then size, each medium, high, low, to the fastest free worker",
			Ranking: byThirds{Medium, High, Low}, Placement: fastest{}},

		{Name: "uda", Summary: "tasks in order, each to the earliest start", Planner: listed{mapping.UDA, "earliest start"}},
		{Name: "met", Summary: "tasks in order, each to the least run time, however long it waits",
			Planner: listed{mapping.MET, "least run time"}},
		{Name: "mct", Summary: "tasks in order, each to the earliest end", Planner: listed{mapping.MCT, "earliest end"}},
		{Name: "min-min", Summary: "the task that can end soonest first, to where it does",
			Ranking: smallest{}, Planner: batch{mapping.MinMin, false, "earliest end, short tasks first"}},
		{Name: "max-min", Summary: "the task whose best end is latest first, to that best",
			Ranking: largest{}, Planner: batch{mapping.MaxMin, false, "earliest end, long tasks first"}},
		{Name: "sufferage", Summary: "the task that loses most on its second-best worker first",
			Ranking: largest{}, Planner: batch{mapping.XSufferage, false, "it would lose most on another worker"}},
		{Name: "xsufferage", Summary: "the task that loses most at its second-best site first, transfers included",
			Ranking: largest{}, Planner: batch{mapping.XSufferage, true, "it would lose most at another site"}, MindsData: true},
		{Name: "fpltf", Summary: "the largest task first, to the best worker by speed, free memory and load",
			Ranking: largest{}, Planner: fpltf{}},
		{Name: "heft", Summary: "for graphs: the longest path first, to the earliest end, filling gaps", Ranking: upward{}, Planner: heft{}},

		searching("ga", "searches by a genetic algorithm, seeded with min-min", mapping.NewGA),
		searching("sa", "searches by simulated annealing", mapping.NewSA),
		searching("gsa", "searches by a genetic algorithm with annealing selection", mapping.NewGSA),
		searching("tabu", "searches by tabu search", mapping.NewTabu),
		searching("astar", "searches by A* with a bounded frontier; exact for a few tasks", mapping.NewAStar),
		searching("refine", "searches by annealing on machine prices; the best plans", mapping.NewRefine),
	}
}

func orders() []Policy {
	return []Policy{
		{Name: DefaultOrder, Summary: "users by their shares and recent use; each one's jobs by priority, deadline and age",
			Order: fairShare{}, GridOnly: true},
		{Name: "gridengine", Summary: "jobs by a weighted sum of urgency, share tickets and priority (Grid Engine)",
			Order: gridEngine(tuning.DefaultGridEngine()), GridOnly: true},
		{Name: "techila", Summary: "jobs by a lottery, with tickets for priority, age and little use (Techila)",
			Order: techila(tuning.DefaultTechila()), GridOnly: true},
		{Name: "fifo", Summary: "jobs by priority, then age; later ones fill gaps by their estimates",
			Order: arrival{ByEstimate}, GridOnly: true},
		{Name: "easy", Summary: "fcfs with EASY backfilling: later jobs fill gaps by their time limits",
			Order: arrival{ByTimeLimit}, GridOnly: true, Placement: fcfs{}},
		{Name: "max-min-max", Summary: "jobs in rounds, long and short by turns; places as fpltf does",
			Order: maxMinMax{}, GridOnly: true, Ranking: largest{}, Planner: fpltf{}},
	}
}
