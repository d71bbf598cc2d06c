package labcmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/lab/etc"
	"sheaf/internal/lab/sim"
	"sheaf/internal/mapping"
	"sheaf/policy"
)

// mapper is a policy that maps a whole matrix at once: a heuristic or a search. With neither,
// it is one that the simulator has to run.
type mapper struct {
	name      string
	heuristic mapping.Heuristic
	search    func(*mapping.Problem, uint64) mapping.Search
}

var mappers = []mapper{
	{name: "uda", heuristic: mapping.UDA},
	{name: "met", heuristic: mapping.MET},
	{name: "mct", heuristic: mapping.MCT},
	{name: "min-min", heuristic: mapping.MinMin},
	{name: "max-min", heuristic: mapping.MaxMin},
	{name: "sufferage", heuristic: mapping.Sufferage},
	{name: "xsufferage", heuristic: mapping.XSufferage},
	{name: "ga", search: mapping.NewGA},
	{name: "sa", search: mapping.NewSA},
	{name: "gsa", search: mapping.NewGSA},
	{name: "tabu", search: mapping.NewTabu},
	{name: "astar", search: mapping.NewAStar},
	{name: "refine", search: mapping.NewRefine},
}

type mapOptions struct {
	policy string
	budget kit.Duration
	steps  int64
	seed   uint64
	given  func(flag string) bool
}

type mapResult struct {
	Policy     string  `json:"policy"`
	Makespan   float64 `json:"makespan"`
	LowerBound float64 `json:"lower_bound"`
	// Only a search has these. Optimal means that it proved that nothing is better.
	Steps   *int64  `json:"steps,omitempty"`
	Seed    *uint64 `json:"seed,omitempty"`
	Optimal *bool   `json:"optimal,omitempty"`

	Assignment []int `json:"assignment"`
}

func (a *app) labMapCommand() *cobra.Command {
	options := mapOptions{budget: kit.Duration(10 * time.Second)}
	command := &cobra.Command{
		Use: "map FILE", Short: "Map tasks to machines, given a matrix of their run times", Args: kit.OneArg,
		Long: `Map tasks to machines so that the last ends early, given a matrix of their run times.

FILE begins with a line TASKS MACHINES. Each task's time on each machine follows, task
by task, separated by any white space. It can have 16,384 tasks or machines, and
1,048,576 times in all.

The heuristics uda, met, mct, min-min, max-min, sufferage and xsufferage make one
mapping. The searches ga, sa, gsa, tabu, astar and refine improve on min-min's until
their budget is spent, or they know that nothing is better. Any other policy runs in
the simulator, without copies.`,
		Example: `  sheaf lab map times.txt --policy min-min
  sheaf lab map times.txt --budget 2s --json`,
		RunE: a.Action(func(ctx context.Context, args []string) error { return a.labMap(ctx, args[0], options) }),
	}
	flags := command.Flags()
	options.given = flags.Changed
	flags.StringVar(&options.policy, "policy", "refine", "the heuristic or search, by `NAME`")
	flags.Var(&options.budget, "budget", "how long to search")
	flags.Int64Var(&options.steps, "steps", 0, "search for `N` steps instead, to repeat a result")
	flags.Uint64Var(&options.seed, "seed", 1, "seed the search with `N`")
	a.CompletePolicies(command, "policy", func(p kit.ListedPolicy) bool { return p.Job })
	return a.Reporting(command)
}

// mapper is the policy that the options name, if they suit it.
func (o mapOptions) mapper(policies []policy.Policy) (mapper, error) {
	m := mapper{name: o.policy}
	if i := slices.IndexFunc(mappers, func(m mapper) bool { return m.name == o.policy }); i >= 0 {
		m = mappers[i]
	}
	switch err := (sim.Options{Policy: o.policy, Policies: policies}).Check(); {
	case err != nil:
		return mapper{}, kit.Usage("%w", err)
	case o.given("budget") && o.given("steps"):
		return mapper{}, kit.Usage("give --budget or --steps, not both")
	case o.steps < 0:
		return mapper{}, kit.Usage("--steps cannot be negative")
	}
	for _, flag := range []string{"budget", "steps", "seed"} {
		if o.given(flag) && m.search == nil {
			return mapper{}, kit.Usage("%s does not search, so --%s would do nothing: leave it out, or use --policy refine", o.policy, flag)
		}
	}
	return m, nil
}

func (a *app) labMap(ctx context.Context, path string, options mapOptions) error {
	began := time.Now()
	m, err := options.mapper(a.Policies())
	if err != nil {
		return err
	}
	p, err := readMatrix(path)
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return kit.Usage("%s: %w", path, err)
	}
	result := mapResult{Policy: m.name, LowerBound: p.LowerBound()}
	switch {
	case m.heuristic != nil:
		result.Assignment = mapping.Assignment(m.heuristic(p))
	case m.search == nil:
		if result.Assignment, err = sim.Map(ctx, p, sim.Options{Policy: m.name, Policies: a.Policies()}); err != nil {
			return err
		}
	default:
		search := m.search(p, options.seed)
		steps, over := a.advanceSearch(ctx, p, search, options, began)
		result.Assignment, result.Steps, result.Seed, result.Optimal = search.Best(), &steps, &options.seed, &over
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	result.Makespan = p.Makespan(result.Assignment)
	// Rounding can leave a tight bound a hair above.
	result.LowerBound = min(result.LowerBound, result.Makespan)
	if a.JSON {
		return a.PrintJSON(result)
	}
	a.printMapping(p, result)
	return nil
}

func readMatrix(path string) (*mapping.Problem, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return etc.Read(file)
}

// advanceSearch runs a search for its steps, or until its budget has passed since began.
func (a *app) advanceSearch(ctx context.Context, p *mapping.Problem, search mapping.Search, options mapOptions, began time.Time) (steps int64, over bool) {
	const slice, redraw = 100_000, 100 * time.Millisecond
	most, budget := int64(math.MaxInt64), time.Duration(options.budget)
	if options.given("steps") {
		most, budget = options.steps, math.MaxInt64
	}
	defer a.Status("")
	drawn := began
	for over = search.Advance(0); !over && steps < most && time.Since(began) < budget && ctx.Err() == nil; {
		more := min(slice, most-steps)
		steps, over = steps+more, search.Advance(more)
		if a.Animated() && time.Since(drawn) > redraw {
			drawn = time.Now()
			done := max(float64(steps)/float64(most), float64(drawn.Sub(began))/float64(budget))
			a.Status(fmt.Sprintf("%s: %.0f%% done, makespan %s", options.policy, 100*done, matrixTime(p.Makespan(search.Best()))))
		}
	}
	return steps, over
}

func (a *app) printMapping(p *mapping.Problem, r mapResult) {
	verdict := "which is optimal"
	if proved := r.Optimal != nil && *r.Optimal; !proved && r.Makespan > r.LowerBound {
		verdict = "against a lower bound of 0"
		if r.LowerBound > 0 {
			verdict = fmt.Sprintf("%.2f%% above the lower bound of %s", 100*(r.Makespan/r.LowerBound-1), matrixTime(r.LowerBound))
		}
	}
	a.Printf("%s: makespan %s, %s\n", r.Policy, a.Out.Paint(console.Bold, matrixTime(r.Makespan)), verdict)
	if r.Steps != nil {
		a.Printf("Repeat it with --steps %d --seed %d\n", *r.Steps, *r.Seed)
	}
	a.Printf("\n")
	counts, loads := make([]int, p.Machines), make([]float64, p.Machines)
	for t, m := range r.Assignment {
		counts[m]++
		loads[m] += p.Times[t*p.Machines+m]
	}
	table := a.Table("MACHINE", "TASKS", "LOAD", "BUSY")
	for m, load := range loads {
		busy := "-"
		if r.Makespan > 0 {
			busy = fmt.Sprintf("%.1f%%", 100*load/r.Makespan)
		}
		table.Row(strconv.Itoa(m), strconv.Itoa(counts[m]), matrixTime(load), busy)
	}
	table.End()
}

// matrixTime writes a time whose unit only the matrix's author knows, to five digits. A longer
// whole part is kept, since that is how published makespans are recognised.
func matrixTime(t float64) string {
	if t >= 1e4 && t < 1e12 {
		return strconv.FormatFloat(t, 'f', 0, 64)
	}
	return strconv.FormatFloat(t, 'g', 5, 64)
}
