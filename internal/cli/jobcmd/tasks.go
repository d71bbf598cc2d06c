package jobcmd

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
	"sheaf/internal/spec"
)

func (a *app) tasksCommand() *cobra.Command {
	var state string
	command := &cobra.Command{
		Use:   "tasks JOB[.TASKS]",
		Short: "List a job's tasks",
		Long:  "List a job's tasks. The table shows tasks that have had no attempt as ranges.",
		Example: `  sheaf tasks 12 --state failed
  sheaf tasks 12.1-100 --json`,
		Args: needsJob(kit.OneArg), ValidArgsFunction: a.CompleteJobs,
	}
	command.Flags().StringVar(&state, "state", "", "only tasks in this `STATE`: waiting, held, running, succeeded, failed or cancelled")
	kit.CompleteWords(command, "state", "waiting", "held", "running", "succeeded", "failed", "cancelled")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		table := a.Table("TASK", "STATE", "EXIT", "WORKER", "ATTEMPTS", "TIME", "DETAIL")
		for task, err := range c.Tasks(ctx, targets[0].job, client.TasksOptions{Tasks: targets[0].tasks, State: client.State(state), Singly: a.JSON}) {
			if err == nil && a.JSON {
				err = a.PrintJSON(task)
			} else if err == nil {
				table.Row(a.taskRow(task)...)
				err = a.Failed()
			}
			if err != nil {
				return err
			}
		}
		if !table.End() && !a.JSON {
			a.Note("no task of %s is %s", targets[0], state)
		}
		return nil
	}))
}

func (a *app) taskRow(task client.Task) []string {
	index, exit, took := strconv.FormatInt(task.Index, 10), "-", "-"
	detail := string(task.Item)
	if detail == index {
		detail = ""
	}
	if task.Count > 0 {
		index = spec.Range{First: task.Index, Last: task.Index + (task.Count-1)*task.Step, Step: task.Step}.String()
		detail = console.Count(task.Count, "task")
	}
	if task.ExitCode != nil {
		exit, took = strconv.Itoa(*task.ExitCode), console.Duration(task.Duration.Duration())
	}
	if task.State == client.Running {
		took = console.Duration(time.Since(task.Started))
	}
	var notes []string
	if task.Error != "" && task.Error != "exit code "+exit && task.Error != string(task.State) {
		notes = append(notes, task.Error)
	}
	if task.Batch > 1 {
		notes = append(notes, "in a batch of "+strconv.Itoa(task.Batch))
	}
	if len(task.Copies) > 0 {
		notes = append(notes, "also on "+strings.Join(task.Copies, ", "))
	}
	if !task.Snapshot.IsZero() {
		notes = append(notes, "snapshot "+console.Duration(time.Since(task.Snapshot))+" old")
	}
	if detail != "" && len(notes) > 0 {
		detail += ": "
	}
	detail += strings.Join(notes, "; ")
	if task.Outcome == client.OutcomeStranded {
		task.State = jobgraph.Stranded
	} else if task.Suspended {
		task.State = jobgraph.Suspended
	}
	return []string{index, a.paintState(task.State), exit, cmp.Or(task.Worker, "-"), kit.UnlessZero(int64(task.Attempts)), took, console.Inert(detail)}
}
