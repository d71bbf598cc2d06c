package labcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/petri"
)

// petriDigits is how many significant digits the tables show. JSON has them all.
const petriDigits = 4

// petriNumbers is a flag for a list of numbers. Repeating it adds to the list.
type petriNumbers []float64

func (n *petriNumbers) Set(text string) error {
	for field := range strings.SplitSeq(text, ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil {
			return errors.New("write a number, or several with commas, such as 5,3,0.5")
		}
		*n = append(*n, value)
	}
	return nil
}

func (n *petriNumbers) String() string { return strings.Trim(fmt.Sprint([]float64(*n)), "[]") }

func (*petriNumbers) Type() string { return "LIST" }

type petriFlags struct {
	params          petri.Params
	options         petri.Options
	resources, room kit.Positive
	export          string
	given           func(flag string) bool
}

func (a *app) labPetriCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "petri --room K --arrival A --service S", Short: "Solve the Petri-net model of a dispatch policy", Args: kit.NoArgs,
		Long: fmt.Sprintf(`Find the steady state of resources with bounded queues behind a dispatcher, modelled
as a stochastic Petri net. Arrivals are Poisson and service is exponential.

The net has (room + 1) ^ (classes x resources) states. Up to %d it is solved
exactly. Beyond that it is simulated, and the figures get 95%% confidence intervals.`, petri.MaxStates),
		Example: `  sheaf lab petri --resources 1 --room 10 --arrival 4 --service 5

  # Two priority classes on three unequal resources, and a picture of the net
  sheaf lab petri --room 3 --arrival 4,1 --service 5,3,1 --policy reflective --export net.dot`,
	}
	flags := command.Flags()
	f := petriFlags{given: flags.Changed}
	flags.SortFlags = false
	flags.Var(&f.resources, "resources", fmt.Sprintf("how many resources, up to %d (default one for each service rate)", petri.MaxResources))
	flags.Var(&f.room, "room", fmt.Sprintf("tasks of each class that a resource holds, the running one included; up to %d", petri.MaxRoom))
	flags.Var((*petriNumbers)(&f.params.Arrival), "arrival", "tasks arriving per unit of time: one rate, or HIGH,LOW for two priority classes")
	flags.Var((*petriNumbers)(&f.params.Service), "service", "tasks that a resource serves per unit of time: one rate for all, or one for each")
	flags.StringVar(&f.params.Policy, "policy", petri.System, "dispatch by the policy `NAME`: system (shortest queue), application (best match) or reflective")
	flags.Var((*petriNumbers)(&f.params.Match), "match", "each resource's matching value; higher is better (default its service rate)")
	flags.Float64Var(&f.params.BA, "balance", 1, "reflective dispatches as system from `X` tasks per resource, and below that as application")
	flags.BoolVar(&f.options.Simulate, "simulate", false, "simulate even if the net can be solved exactly")
	flags.IntVar(&f.options.Events, "events", petri.DefaultEvents, "simulate `N` arrivals and completions, after a warm-up of a quarter as many")
	flags.Uint64Var(&f.options.Seed, "seed", 1, "seed the simulation with `N`")
	flags.StringVar(&f.export, "export", "", "also write the net to `FILE`: .dot or .gv for Graphviz, .pnml for PNML")
	_ = command.RegisterFlagCompletionFunc("policy", // fails only for an unknown flag
		cobra.FixedCompletions([]string{petri.System, petri.Application, petri.Reflective}, cobra.ShellCompDirectiveNoFileComp))
	command.RunE = a.Action(func(ctx context.Context, _ []string) error { return a.runPetri(ctx, &f) })
	return a.Reporting(command)
}

func (f *petriFlags) model() (*petri.Model, error) {
	for _, name := range []string{"room", "arrival", "service"} {
		if !f.given(name) {
			return nil, kit.Usage("--%s is missing; a model needs at least, say, --room 10 --arrival 4 --service 5", name)
		}
	}
	p, resources := f.params, int(f.resources)
	p.Room = int(f.room)
	switch {
	case resources > petri.MaxResources:
		return nil, kit.Usage("--resources %d: give 1 to %d", resources, petri.MaxResources)
	case resources > 0 && len(p.Service) == 1:
		p.Service = slices.Repeat(p.Service, resources)
	case resources > 0 && len(p.Service) != resources:
		return nil, kit.Usage("--service has %d rates for %s: give one for all, or one for each", len(p.Service), console.Count(int64(resources), "resource"))
	}
	model, err := petri.New(p)
	switch {
	case err != nil:
		return nil, kit.Usage("%w", err)
	case f.given("match") && p.Policy == petri.System:
		return nil, kit.Usage("the system policy ignores --match: add --policy application or --policy reflective")
	case f.given("balance") && p.Policy != petri.Reflective:
		return nil, kit.Usage("the %s policy ignores --balance: use --policy reflective", p.Policy)
	case f.options.Events < petri.MinEvents || f.options.Events > petri.MaxEvents:
		return nil, kit.Usage("--events %d: give %d to %d", f.options.Events, petri.MinEvents, petri.MaxEvents)
	}
	return model, nil
}

func (a *app) runPetri(ctx context.Context, f *petriFlags) error {
	model, err := f.model()
	if err != nil {
		return err
	}
	if f.given("export") {
		if err := exportPetri(model, f.export); err != nil {
			return err
		}
	}
	a.Status("solving the net")
	result, err := model.Solve(ctx, f.options)
	a.Status("")
	if err != nil {
		return err
	}
	for _, name := range []string{"seed", "events"} {
		if f.given(name) && result.Simulation == nil {
			a.Warn("--%s had no effect, since the net was solved exactly; add --simulate to simulate it", name)
		}
	}
	if result.Simulation != nil && !result.Simulation.Settled {
		a.Warn("the simulation has not settled, so its figures may be off by more than their margins; raise --events or lower --room")
	}
	if a.JSON {
		return a.PrintJSON(result)
	}
	a.printPetri(result)
	return nil
}

func exportPetri(model *petri.Model, path string) (err error) {
	var text []byte
	switch strings.ToLower(filepath.Ext(path)) {
	case ".dot", ".gv":
		text = model.Graphviz()
	case ".pnml":
		if text, err = model.PNML(); err != nil {
			return err
		}
	default:
		return kit.Usage("--export %q: end the name in .dot or .gv for Graphviz, or in .pnml", path)
	}
	if err := os.WriteFile(path, text, 0o666); err != nil {
		return kit.Usage("--export: %w", err)
	}
	return nil
}

func (a *app) printPetri(r *petri.Result) {
	header := []string{"MEASURE", "VALUE"}
	if s := r.Simulation; s != nil {
		a.Printf("Policy %s, simulated because %s: %s, seed %d.\n\n", r.Policy, s.Reason, console.Count(int64(s.Events), "event"), s.Seed)
		header = append(header, "95% MARGIN")
	} else {
		a.Printf("Policy %s, solved exactly: %s.\n\n", r.Policy, console.Count(int64(r.States), "state"))
	}
	columns := [][]string{
		{"mean tokens", "throughput", "response time", "rejection", "balance level", "efficiency level"},
		petriMeasures("", petriDigits, r.Measures),
	}
	if r.Simulation != nil {
		columns = append(columns, petriMeasures("±", 2, r.Simulation.Margin))
	}
	if len(r.Classes) > 1 {
		for _, c := range r.Classes {
			header, columns = append(header, strings.ToUpper(c.Name)), append(columns, petriMeasures("", petriDigits, c.Measures))
		}
	}
	table := a.Table(header...)
	for i := range columns[0] {
		var row []string
		for _, column := range columns {
			row = append(row, column[i])
		}
		table.Row(row...)
	}
	table.End()
	if len(r.Resources) == 1 {
		return
	}
	a.Printf("\n")
	table = a.Table("RESOURCE", "SERVICE", "MEAN TOKENS", "THROUGHPUT", "RESPONSE TIME", "UTILISATION")
	for j, each := range r.Resources {
		cells := petriCells("", petriDigits, &each.Service, &each.MeanTokens, &each.Throughput, each.ResponseTime, &each.Utilisation)
		table.Row(append([]string{strconv.Itoa(j)}, cells...)...)
	}
	table.End()
}

func petriMeasures(prefix string, digits int, m petri.Measures) []string {
	return petriCells(prefix, digits, &m.MeanTokens, &m.Throughput, m.ResponseTime, m.Rejection, m.BalanceLevel, m.EfficiencyLevel)
}

func petriCells(prefix string, digits int, values ...*float64) []string {
	cells := slices.Repeat([]string{"-"}, len(values))
	for i, value := range values {
		if value != nil {
			cells[i] = prefix + compare.Significant(*value, digits)
		}
	}
	return cells
}
