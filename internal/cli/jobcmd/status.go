package jobcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/display"
	"sheaf/internal/jobgraph"
)

func (a *app) statusCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "status [JOB]",
		Short: "List recent jobs, or show one",
		Example: `  sheaf status
  sheaf status 12 --json | jq .tasks.failed`,
		Args: kit.OptionalArg, ValidArgsFunction: a.CompleteJobs,
	}
	command.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list every job, and not only the last %d that have ended", kit.RecentJobs))
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		switch {
		case err != nil:
			return err
		case len(targets) == 0:
			return a.listJobs(ctx, c, all)
		case all:
			return kit.Usage("--all lists every job, so it takes no id")
		case targets[0].tasks != "":
			return kit.Usage("status shows a whole job; for some of its tasks use `sheaf tasks %s`", args[0])
		}
		return a.showJob(ctx, c, targets[0].job)
	}))
}

func (a *app) listJobs(ctx context.Context, c *client.Client, all bool) error {
	options := client.JobsOptions{Ended: kit.RecentJobs}
	if all {
		options.Ended = -1
	}
	jobs, err := c.Jobs(ctx, options)
	if err != nil {
		return err
	}
	if a.JSON {
		return kit.PrintEach(a.App, jobs)
	}
	// Only somebody who sees the jobs of several users needs to be told whose they are.
	mixed := slices.ContainsFunc(jobs, func(job client.Job) bool { return job.User != jobs[0].User })
	row := func(id, user string, rest ...string) []string {
		if mixed {
			return append([]string{id, user}, rest...)
		}
		return append([]string{id}, rest...)
	}
	table := a.Table(row("JOB", "USER", "STATE", "DONE", "FAILED", "RUNNING", "TIME", "NAME")...)
	open := map[int64]bool{}
	for _, job := range jobs {
		open[job.ID] = !job.State.Ended()
	}
	for _, job := range jobs {
		state := a.paintState(jobgraph.State(&job))
		if job.State == client.Waiting && blocked(&job) {
			state += " for " + awaited(slices.DeleteFunc(job.After, func(d client.Dependency) bool { return !open[d.Job] }))
		}
		t, name := job.Tasks, job.Name
		if name == "" {
			name = console.Command(job.Command)
		}
		table.Row(row(strconv.FormatInt(job.ID, 10), job.User, state, humanize.Comma(t.Succeeded)+"/"+humanize.Comma(t.Total),
			kit.UnlessZero(t.Failed), kit.UnlessZero(t.Running), cmp.Or(display.Timing(&job), "-"), name)...)
	}
	if !table.End() {
		a.Note("no jobs yet; try `sheaf run --range 1-10 -- echo {}`")
	}
	return nil
}

func (a *app) showJob(ctx context.Context, c *client.Client, id int64) error {
	job, err := c.Job(ctx, id)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.PrintJSON(job)
	}
	line := func(label, value string) {
		if value != "" {
			a.Printf("%s  %s\n", a.Out.Paint(console.Dim, fmt.Sprintf("%-9s", label)), value)
		}
	}
	line("job", strings.TrimSpace(fmt.Sprintf("%d %s", job.ID, job.Name)))
	line("state", a.paintState(jobgraph.State(job)))
	if job.Obstacle != nil {
		line("because", console.Inert(job.Obstacle.Reason))
	}
	counts := describeCounts(job, a.Out)
	if strings.Contains(counts, ", ") {
		counts = humanize.Comma(job.Tasks.Total) + ": " + counts
	}
	line("tasks", counts)
	line("waits", jobgraph.Waits(job.After))
	if len(job.Dependents) > 0 {
		line("before", jobList(job.Dependents))
	}
	line("command", console.Command(job.Command))
	line("needs", describeNeeds(job))
	line("queues", strings.Join(job.Queues, ", "))
	line("batches", describeBatches(job))
	if f := job.InForce; f == nil || job.State.Ended() {
		line("policy", job.Policy)
	} else {
		line("policy", fmt.Sprintf("%s: %s, because %s", job.Policy, describeInForce(f), console.Inert(f.Reason)))
	}
	line("directory", console.Inert(string(job.Dir)))
	line("stdout", console.Inert(string(job.Stdout)))
	line("stderr", console.Inert(string(job.Stderr)))
	line("labels", console.Inert((*labels)(&job.Labels).String()))
	line("submitted", job.Submitted.Local().Format(time.DateTime)+" by "+job.User)
	line("signed", describeSigner(job))
	if job.ETA == nil || job.State.Ended() {
		line("time", display.Timing(job))
	} else {
		line("time", describeETA(job, time.Now()))
	}
	line("deadline", describeDeadline(job, time.Now()))
	line("inputs", describeTransfer(job))
	line("copies", describeCopies(job))
	if s := job.Snapshots; s != nil && s.Tasks > 0 {
		line("snapshots", fmt.Sprintf("of %s; the oldest is %s old", console.Count(int64(s.Tasks), "task"), console.Duration(time.Since(s.Oldest))))
	} else if s != nil && !job.State.Ended() {
		line("snapshots", "none")
	}
	if job.Tasks.Failed == 0 {
		return nil
	}
	failures, err := c.Failures(ctx, id, "")
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == client.CodeForbidden {
		return nil // a viewer sees no output
	}
	a.Printf("\n%s", describeFailures(job, failures, a.Out))
	if remedy := strandedRemedy(ctx, c, job); remedy != "" {
		a.Printf("The stranded tasks wait again after %s.\n", remedy)
	}
	return err
}

func (a *app) paintState(state client.State) string { return a.Out.Paint(styles[state], string(state)) }

func describeSigner(job *client.Job) string {
	if job.SignedBy == "server" {
		return "by the server, for a bare token of " + job.User
	}
	return "by " + job.User + ", with the key " + job.SignedBy
}

// describeNeeds is empty for a task that needs only one CPU.
func describeNeeds(job *client.Job) string {
	parts := []string{console.Count(int64(job.CPUs), "CPU")}
	if job.Memory > 0 {
		parts = append(parts, kit.ByteSize(job.Memory))
	}
	if job.GPUs >= 1 {
		parts = append(parts, console.Count(int64(job.GPUs), "GPU"))
	} else if job.GPUs > 0 {
		parts = append(parts, humanize.Ftoa(job.GPUs)+" of a GPU")
	}
	if len(job.Resources) > 0 {
		parts = append(parts, (*kit.Counts)(&job.Resources).String())
	}
	text := strings.Join(parts, ", ")
	if job.Nodes > 0 {
		text += fmt.Sprintf(" on each of %d workers", job.Nodes)
	}
	if job.TimeLimit > 0 {
		text += ", for up to " + console.Duration(job.TimeLimit.Duration())
	}
	if text == "1 CPU" {
		return ""
	}
	return text
}

func describeDeadline(job *client.Job, now time.Time) string {
	text := job.Deadline.Local().Format(time.DateTime)
	switch {
	case job.Deadline.IsZero():
		return ""
	case job.State.Ended() && job.Ended.After(job.Deadline):
		return text + ", missed by " + console.Duration(job.Ended.Sub(job.Deadline))
	case job.State.Ended():
		return text
	case now.After(job.Deadline):
		return text + ", which has passed"
	case job.ETA != nil && now.Add(job.ETA.Duration()).After(job.Deadline):
		return text + ", likely to be missed by " + display.Estimate(now.Add(job.ETA.Duration()).Sub(job.Deadline))
	}
	return text
}

func describeBatches(job *client.Job) string {
	b := job.Batches
	if b == nil {
		return ""
	} else if b.Count == 0 {
		return "none has ended"
	}
	text := fmt.Sprintf("%s ended, of up to %s", humanize.Comma(b.Count), console.Count(int64(b.Largest), "task"))
	if b.Startup > 0 {
		text += "; each costs " + console.Duration(b.Startup.Duration()) + " to start"
	}
	return text
}

// describeTransfer says where a job's inputs came from, if any have moved.
func describeTransfer(job *client.Job) string {
	var parts []string
	if t := job.Transfer; t.FromPeers > 0 {
		parts = append(parts, kit.ByteSize(t.FromServer)+" from the server and "+kit.ByteSize(t.FromPeers)+" from other workers")
	} else if t.FromServer > 0 {
		parts = append(parts, kit.ByteSize(t.FromServer)+" from the server")
	}
	if job.Fetching > 0 {
		parts = append(parts, console.Count(job.Fetching, "task")+" still fetching")
	}
	return strings.Join(parts, "; ")
}

func describeInForce(f *client.InForce) string {
	if f.Before == "" {
		return f.Policy
	}
	return fmt.Sprintf("%s since %s (%s before)", f.Policy, f.Since.Local().Format(time.TimeOnly), f.Before)
}

// describeETA gives the time left with its range if that shows, and for a long one when that is.
func describeETA(job *client.Job, now time.Time) string {
	left := job.ETA.Duration()
	text := display.Estimate(left) + " left"
	if low, high := display.Estimate(job.ETALow.Duration()), display.Estimate(job.ETAHigh.Duration()); low != high {
		text += fmt.Sprintf(" (%s to %s)", low, high)
	}
	switch end := now.Add(left).Local(); {
	case left < 5*time.Minute:
		return text
	case left < 12*time.Hour:
		return text + ", so about " + end.Format("15:04")
	default:
		return text + ", so about " + end.Format("Mon 2 Jan 15:04")
	}
}
