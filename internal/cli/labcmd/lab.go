package labcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/config"
	"sheaf/internal/console"
	"sheaf/internal/disk"
	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/model"
	"sheaf/internal/lab/realjob"
	"sheaf/internal/lab/report"
	"sheaf/internal/lab/scenario"
	"sheaf/internal/lab/sim"
	"sheaf/internal/units"
	"sheaf/policy"
)

func (a *app) labCommand() *cobra.Command {
	return kit.Parent("lab", "Try policies and pools in the simulator",
		a.labSimulateCommand(), a.labCompareCommand(), a.labMapCommand(), a.labForecastCommand(), a.labPetriCommand())
}

const worldHelp = `The workload and the pool come from a scenario file, from flags, or from a job that has
run on the grid. Flags replace the part that they give.`

// labFlags are the flags that simulate and compare share.
type labFlags struct {
	overrides                scenario.Overrides
	job                      kit.Positive
	start                    string
	order, replicate         string
	seed                     uint64
	report, config, forecast string
	policies                 []policy.Policy
	// real is the job that --job names, once it has been read. Its policy is one of policies.
	real *realjob.Job
}

func (a *app) addLabFlags(command *cobra.Command, f *labFlags) {
	flags, o := command.Flags(), &f.overrides
	flags.SortFlags = false
	flags.Var((*kit.Positive)(&o.Tasks), "tasks", "the workload: N independent tasks")
	flags.StringVar(&o.Length, "length", "", "their `LENGTH` at speed 1, such as 20, 5m or 'lognormal(5m, 1)'")
	flags.StringVar(&o.SWF, "swf", "", "the workload: a `FILE` in the Standard Workload Format")
	flags.StringVar(&o.Workflow, "workflow", "", "the workload: a WfFormat `FILE`")
	flags.Var(&f.job, "job", "the workload and the pool: those of the grid's job `ID`, which has ended")
	flags.IntSliceVar(&o.Slots, "slots", nil, "the pool: one machine of speed 1 with `N` slots; compare takes several, as in 8,16,32")
	flags.StringVar(&o.Speeds, "speeds", "", "the pool: a `FILE` of speeds over time")
	flags.StringVar(&o.Availability, "availability", "", "the pool: a `FILE` with the columns worker, up and down")
	flags.StringVar(&f.start, "start", "", "begin at this `TIME` of the pool's timelines, such as 7d; what lies before is history")
	flags.StringVar(&f.order, "order", "", "serve jobs in the order `NAME` (default the configuration's, the policy's own, or fair-share)")
	flags.StringVar(&f.replicate, "replicate", "", "`WHEN` to copy running tasks: on, off or auto, which is under replica and auto only")
	flags.StringVar(&f.forecast, "forecast", "on", "`WHETHER` policies are told which workers may leave: on or off")
	flags.StringVar(&f.config, "config", "", "run under a server's configuration `FILE`: its order, queues, limits, shares and tuning")
	flags.Uint64Var(&f.seed, "seed", 1, "make the random draws from the seed `N`")
	flags.StringVar(&f.report, "report", "", "also write a page with Gantt charts and plots to `FILE.html`")
	a.AddGridFlag(command)
	a.CompletePolicies(command, "order", kit.IsOrder)
	kit.CompleteWords(command, "replicate", "auto", "on", "off")
	command.Args = kit.OptionalArg
}

// study reads everything that the flags and arguments name.
func (a *app) study(ctx context.Context, f *labFlags, args []string) (*scenario.Study, error) {
	if f.start != "" {
		start, err := units.Duration(f.start)
		if f.overrides.Start = &start; err != nil {
			return nil, kit.Usage("--start: %w", err)
		}
	}
	if _, err := os.Stat(filepath.Dir(f.report)); err != nil {
		return nil, kit.Usage("--report: %w", err)
	}
	if f.forecast != "on" && f.forecast != "off" {
		return nil, kit.Usage("--forecast is %q, and must be on or off", f.forecast)
	}
	f.policies = a.Policies()
	if f.overrides.Policies = f.policies; f.config != "" {
		var err error
		if f.overrides.Config, err = config.Load(f.config, f.policies); err != nil {
			return nil, kit.Usage("%w", err)
		}
	}
	if info, err := os.Stat(f.report); err == nil && info.IsDir() {
		return nil, kit.Usage("--report: %s is a directory, and a file's name is needed", f.report)
	}
	if err := a.readJob(ctx, f); err != nil {
		return nil, err
	}
	study, err := scenario.Load(cmp.Or(args...), f.overrides)
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause == err { //nolint:errorlint // only one that nothing has explained
		err = fmt.Errorf("%s: %w", cause.Path, cause.Err)
	}
	if err != nil {
		return nil, kit.Usage("%w", err)
	}
	for _, warning := range study.Warnings {
		a.Warn("%s", warning)
	}
	if c := f.overrides.Config; c != nil && c.Order != "" && f.order == "" &&
		slices.ContainsFunc(study.Cases, func(own *scenario.Case) bool { return own.Order != "" && own.Order != c.Order }) {
		a.Warn("the scenario names an order, which goes before that of %s; --order %s goes before both", f.config, c.Order)
	}
	return study, nil
}

func (a *app) readJob(ctx context.Context, f *labFlags) error {
	switch o := &f.overrides; {
	case f.job == 0 && a.Grid != "":
		return kit.Usage("--grid needs --job")
	case f.job == 0:
		return nil
	case o.Tasks > 0 || o.Length+o.SWF+o.Workflow != "":
		return kit.Usage("--job gives the workload, so leave out --tasks, --length, --swf and --workflow")
	}
	c, err := client.Open(a.Grid)
	if err != nil {
		return err
	}
	defer c.Close()
	if f.real, err = realjob.Read(ctx, c, int64(f.job)); err != nil {
		return err
	}
	if f.config == "" { // nothing else knows of them
		f.real.Job.User, f.real.Job.Queues = "", nil
	}
	f.overrides.Jobs, f.overrides.Machines = []model.Job{f.real.Job}, f.real.Machines
	a.Note("job %d really took %s, under %s on %s", f.job, console.Duration(time.Duration(f.real.Took*float64(time.Second))),
		f.real.Policy, console.Count(int64(len(f.real.Machines)), "worker"))
	if !slices.ContainsFunc(f.policies, func(p policy.Policy) bool { return p.Name == f.real.Policy }) {
		a.Note("this build lacks %s; to try that too, use the server's build", f.real.Policy)
		f.real.Policy = policy.Default
	}
	for _, note := range f.real.Notes {
		a.Note("%s", note)
	}
	if !f.real.Copyable && f.replicate == "" {
		a.Note("its tasks could not be copied, nor are they here unless --replicate says so")
	}
	if f.real.Omitted > 0 {
		a.Warn("the simulation leaves out %s that did not succeed in it", console.Count(f.real.Omitted, "task"))
	}
	return nil
}

// trial is one case under one policy.
type trial struct {
	*scenario.Case
	options sim.Options
}

func (f *labFlags) trial(c *scenario.Case, name string) (trial, error) {
	t := trial{c, sim.Options{
		Policy: name, Order: c.Order, Replicate: cmp.Or(f.replicate, c.Replicate), Policies: f.policies, NoForecast: f.forecast == "off",
	}}
	if c.Config != nil {
		t.options = t.options.Under(c.Config)
	}
	// A policy that is only an order is there to be compared with others, and so keeps to itself.
	if slices.ContainsFunc(f.policies, func(p policy.Policy) bool { return p.Name == name && sim.OnlyOrder(&p) }) {
		if t.options.Order = name; f.order != "" && f.order != name {
			return t, kit.Usage("the policy %s is a job order, and so is --order %s: leave out --order, or give --policy auto", name, f.order)
		}
	}
	t.options.Order = cmp.Or(f.order, t.options.Order)
	if f.real != nil && !f.real.Copyable && t.options.Replicate == "" {
		t.options.Replicate = "off"
	}
	if err := t.options.Check(); err != nil {
		return t, kit.Usage("%w", err)
	}
	return t, nil
}

// random says whether the seed matters.
func (t trial) random() bool { return t.Random() || t.options.Random() }

func (t trial) run(ctx context.Context, seed uint64, trace bool) (*sim.Result, error) {
	world, err := t.World(seed)
	if err != nil {
		return nil, err
	}
	t.options.Trace, t.options.Seed = trace, seed
	return sim.Run(ctx, world, t.options)
}

// runTrials runs each trial on some seeds, and writes the report if one is wanted.
func (a *app) runTrials(ctx context.Context, f *labFlags, study *scenario.Study, trials []trial, seeds int) ([]compare.Row, error) {
	progress, stop := a.showRuns(seeds * len(trials))
	c := compare.Config{
		FirstSeed: f.seed, Seeds: seeds, Traces: f.report != "", Progress: progress,
		Run: func(ctx context.Context, i int, seed uint64, trace bool) (*sim.Result, error) {
			return trials[i].run(ctx, seed, trace)
		},
	}
	for _, t := range trials {
		c.Entries = append(c.Entries, compare.Entry{Case: t.Name, Policy: t.options.Policy})
	}
	rows, err := compare.Run(ctx, c)
	if stop(); err != nil {
		return nil, kit.Usage("%w", err)
	}
	if f.report == "" {
		return rows, nil
	}
	page, err := os.CreateTemp(filepath.Dir(f.report), ".sheaf-report-")
	if err != nil {
		return rows, fmt.Errorf("--report: %w", err)
	}
	defer disk.Discard(page)
	if err := errors.Join(page.Chmod(0o644), report.Write(page, cmp.Or(study.Title, "Sheaf lab"), study.Description, rows)); err != nil {
		return rows, err
	}
	return rows, disk.Commit(page, f.report)
}
