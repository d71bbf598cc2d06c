package jobcmd

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/home"
	"sheaf/internal/jobfile"
	"sheaf/internal/spec"
	"sheaf/policy"
)

const placeholderHelp = `Each source gives a task for each of its items, and several sources multiply. With
none there is one task. In the command:

  {}       the item                  {name}   a column or parameter
  {.}      without its extension     {#}      the task's index
  {/}      its base name             {{x}}    a literal {x}
  {//}     its directory
  {/.}     its base name, without the extension

A value stays inside its one argument. There is no shell unless you add --shell.`

// flagGroups arranges the help of run, submit and shell.
var flagGroups = []kit.FlagGroup{
	{Title: "Tasks", Flags: "range each null table param shell batch file dry-run name label"},
	{Title: "Where to run", Flags: "local slots resume grid queue require prefer"},
	{Title: "What it prints", Flags: "keep-order line-buffer tag json quiet"},
	{Title: "What each task needs", Flags: "cpus memory soft-memory gpus resource nodes time-limit env env-all"},
	{Title: "Files", Flags: "input data output into sandbox scratch spool stdout stderr max-output"},
	{Title: "Failures", Flags: "retries max-failures requeue-on hold-on on-lost"},
	{Title: "When to start", Flags: "after after-each after-any after-each-any input-from hold priority deadline max-wait max-running"},
	{Title: "Copies and snapshots", Flags: "replicate snapshot snapshot-every snapshot-signal snapshot-grace snapshot-save snapshot-restore"},
	{Title: "Signals", Flags: "stop-signal suspend-signal warn-signal warn-after"},
	{Title: "Policy", Flags: "policy size power category weight"},
	{Title: "Through a broker", Flags: "type broker duration max-cost provider-timeout"},
}

// jobFlags are the flags that run and submit share.
type jobFlags struct {
	spec    client.JobSpec
	sources sources
	env     []string
	envAll  bool
	weights []string
	files   fileFlags
	after   afterFlags
	process processFlags
	show    showFlags
}

// showFlags say what run does with a job's results.
type showFlags struct {
	keepOrder, lineBuffer, tag bool
	into                       string
}

func (f *showFlags) addTo(flags *pflag.FlagSet) {
	flags.BoolVar(&f.keepOrder, "keep-order", false, "print output in task order")
	flags.BoolVar(&f.lineBuffer, "line-buffer", false, "print lines as they are written, and not each task's output whole")
	flags.BoolVar(&f.tag, "tag", false, "start each line with its task's item and a tab")
	flags.StringVar(&f.into, "into", "", "deliver outputs under `DIR` (default .)")
}

// addTo defines all but the showFlags. Each is also a key of a job file.
func (f *jobFlags) addTo(flags *pflag.FlagSet) {
	s := &f.spec
	f.sources.addTo(flags)
	flags.BoolVar(&s.Shell, "shell", false, "run the command through /bin/sh, with each value quoted")
	flags.StringVar(&s.Batch, "batch", "", "give each process `N` items, or auto: an argument that is a placeholder becomes all of them")
	f.files.addTo(flags, s)
	f.after.addTo(flags)
	flags.BoolVar(&s.Hold, "hold", false, "start no task until sheaf release")
	f.process.addTo(flags, s)
	flags.StringArrayVar(&f.env, "env", nil, "give tasks a variable, `NAME[=VALUE]` (repeatable)")
	flags.BoolVar(&f.envAll, "env-all", false, "give tasks this whole environment")
	flags.Var((*kit.Positive)(&s.CPUs), "cpus", "CPUs that each task needs (default 1)")
	flags.Var((*kit.Size)(&s.Memory), "memory", "memory that each task needs and may use, such as 512M or 4GiB")
	flags.BoolVar(&s.SoftMemory, "soft-memory", false, "let a task use more than its --memory, which then only places it")
	flags.Var((*kit.GPUs)(&s.GPUs), "gpus", "give each task `N` GPUs, or a part of one such as 0.5, in CUDA_VISIBLE_DEVICES")
	flags.Var((*kit.Counts)(&s.Resources), "resource", "each task needs `NAME=N` of a countable resource, such as a licence (repeatable)")
	flags.Var((*kit.Positive)(&s.Nodes), "nodes", "each task spans N workers, and has what it needs on each")
	flags.StringSliceVar(&s.Queues, "queue", nil, "run only in the queue `NAME` (repeatable; default all that admit the job)")
	flags.Var((*kit.Deadline)(&s.Deadline), "deadline", "go ahead in order to end by `TIME`, such as 18:00, '2030-01-31 09:00' or 4h from now")
	flags.Var(kit.Seconds(&s.TimeLimit), "time-limit", "fail a task that runs longer, such as 90s or 2h")
	s.MaxOutput = spec.DefaultMaxOutput
	flags.Var((*kit.Size)(&s.MaxOutput), "max-output", "fail a task that prints more")
	flags.StringArrayVar(&s.Require, "require", nil, "use only workers that meet `EXPR`, such as 'os == \"linux\"' (repeatable)")
	flags.StringArrayVar(&s.Prefer, "prefer", nil, "use workers that meet `EXPR` first (repeatable)")
	flags.IntVar(&s.Retries, "retries", 0, "run a failed task up to `N` more times")
	flags.Var((*kit.Positive)(&s.MaxFailures), "max-failures", "start no more tasks once N have failed")
	flags.Var((*kit.Positive)(&s.MaxRunning), "max-running", "run at most N tasks at once")
	flags.IntVar(&s.Priority, "priority", 0, "of your jobs, those with a higher `N` go first")
	flags.StringVar(&s.Name, "name", "", "call the job `NAME`")
	flags.Var((*labels)(&s.Labels), "label", "note `KEY=VALUE` on the job (repeatable)")
	flags.StringVar(&s.Policy, "policy", "", "place tasks by the policy `NAME`, from sheaf policies (default the grid's, or "+policy.Default+")")
	flags.StringVar((*string)(&s.Size), "size", "", "each task's work, so that long ones start first: a `NUMBER`, a duration, a column or a placeholder")
	flags.StringVar((*string)(&s.Power), "power", "", "the speed that each task asks for, under pf, midsfn and application: a `LEVEL` (low, medium, high) or a column")
	flags.StringVar(&s.Category, "category", "", "use workers that are best at `KIND` first: compute, memory, storage or gpu")
	flags.StringArrayVar(&f.weights, "weight", nil, "how much a kind of resource matters in choosing workers, `KIND=N` (repeatable; default 1)")
	flags.Var(kit.Seconds(&s.MaxWait), "max-wait", "after this long, waiting tasks go ahead of other jobs of the same priority")
	flags.StringVar(&s.OnLost, "on-lost", "", "`ACTION` for a task whose worker falls silent: rerun, wait or fail (default rerun)")
}

func (a *app) completeJobFlags(command *cobra.Command) {
	for _, flag := range dependencyFlags {
		_ = command.RegisterFlagCompletionFunc(flag, a.CompleteJobs)
	}
	_ = command.RegisterFlagCompletionFunc("data", a.completeBundles)
	_ = command.RegisterFlagCompletionFunc("queue", a.completeQueues)
	kit.CompleteWords(command, "batch", "auto")
	kit.CompleteWords(command, "replicate", "auto", "on", "off")
	for _, flag := range []string{"snapshot-signal", "stop-signal", "suspend-signal", "warn-signal"} {
		kit.CompleteWords(command, flag, spec.SnapshotSignals...)
	}
	a.CompletePolicies(command, "policy", func(p kit.ListedPolicy) bool { return p.Job })
	kit.CompleteWords(command, "category", "compute", "memory", "storage", "gpu")
	kit.CompleteWords(command, "on-lost", string(spec.Rerun), string(spec.Wait), string(spec.Fail))
}

// draft is a job whose files have been read and checked, and not yet sent.
type draft struct {
	spec    client.JobSpec
	sources []source
	// env is what the user asked tasks to get.
	env  []string
	show showFlags
	// deliver is set if run fetches its outputs.
	deliver bool
	// printed is nil unless run may start the job again at another provider. It has the indices of the
	// tasks that have succeeded, whose output is not to be printed twice.
	printed *roaring64.Bitmap
	// from is nil unless the job comes from a file.
	from *jobfile.Job
}

// prepare checks all that can be checked without a grid.
func (f *jobFlags) prepare(command []string, files tables) (*draft, error) {
	d := &draft{spec: f.spec, show: f.show}
	d.spec.After = f.after.dependencies()
	d.spec.Command = client.Texts(command...)
	if d.spec.MaxOutput == 0 {
		return nil, kit.Usage("--max-output must be more than 0")
	}
	if err := cmp.Or(f.files.apply(&d.spec), f.process.apply(&d.spec)); err != nil {
		return nil, err
	}
	for _, pair := range f.weights {
		name, number, _ := strings.Cut(pair, "=")
		weight, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(weight) || math.IsInf(weight, 0) {
			return nil, kit.Usage("--weight %s: write a kind of resource and a number, such as --weight memory=3", pair)
		}
		if d.spec.Weights == nil {
			d.spec.Weights = map[string]float64{}
		}
		d.spec.Weights[name] = weight
	}
	named, err := kit.Environment(f.env)
	if err != nil {
		return nil, err
	}
	if f.envAll {
		d.env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
			return strings.IndexByte(pair, '=') < 1 || home.Secret(pair)
		})
	}
	d.env = append(d.env, named...)
	paths := slices.Concat(f.files.inputs, f.files.outputs, f.files.snapshots, []string{string(d.spec.Stdout), string(d.spec.Stderr)})
	d.sources, err = f.sources.read(slices.Concat(command, paths, hintNames(d.spec.Size, d.spec.Power)), files)
	return d, err
}

// hintNames writes hints as a command would name their columns, which helps to find a table's header.
func hintNames(hints ...client.Text) (names []string) {
	for _, hint := range hints {
		if text := string(hint); parameterName.MatchString(text) {
			names = append(names, "{"+text+"}")
		} else {
			names = append(names, text)
		}
	}
	return names
}

func (a *app) completeQueues(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.Complete(command, func(ctx context.Context, c *client.Client) (names []string) {
		queues, _ := c.Queues(ctx)
		for _, q := range queues {
			if q.Open {
				names = append(names, q.Name)
			}
		}
		return names
	})
}
