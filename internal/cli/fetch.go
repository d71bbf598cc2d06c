package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/console"
)

func (a *app) fetchCommand() *cobra.Command {
	var into string
	command := &cobra.Command{
		Use:   "fetch JOB[.TASKS]",
		Short: "Deliver a job's output files",
		Long: `Deliver the --output files of the tasks that have succeeded: at their own path if that
has a placeholder or the job has one task, and otherwise under INDEX/. Files that are
already there are replaced.`,
		Example: "  sheaf wait 12 && sheaf fetch 12 --into results",
		Args:    needsJob(cobra.ExactArgs(1)), ValidArgsFunction: a.completeJobs,
	}
	command.Flags().StringVar(&into, "into", "", "deliver under `DIR` (default .)")
	return a.reporting(a.withClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		t := targets[0]
		job, err := c.Job(ctx, t.job)
		if err != nil {
			return err
		}
		if !job.Outputs {
			return usage("job %d was given no --output; what its tasks printed is in `sheaf logs %[1]d`", job.ID)
		}
		a.graceful.Store(true) // to remove what is half fetched
		fetched, err := c.Fetch(ctx, t.job, client.FetchOptions{Tasks: t.tasks, Into: into})
		if err != nil {
			return err
		}
		if t.tasks == "" && job.State != client.Succeeded {
			a.warn("only %d of %s have succeeded, and the rest have no outputs", job.Tasks.Succeeded, console.Count(job.Tasks.Total, "task"))
		}
		if a.json {
			return a.printJSON(fetched)
		}
		a.note("fetched %s (%s) into %s", console.Count(fetched.Files, "file"), humanize.IBytes(uint64(fetched.Bytes)), cmp.Or(into, "."))
		return nil
	}))
}

// checkInto finds out before any work is done that outputs can be delivered.
func checkInto(into string, outputs bool) error {
	if !outputs && into != "" {
		return usage("--into needs --output")
	} else if !outputs {
		return nil
	}
	into = cmp.Or(into, ".")
	err := os.MkdirAll(into, 0o777)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(into, ".sheaf-fetch-"); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return usage("outputs cannot be delivered to %s: %w; choose another --into", into, errors.Unwrap(err))
	}
	return nil
}

// delivery fetches outputs as their tasks succeed. A nil one does nothing.
type delivery struct {
	into  string
	due   []string
	place *place
}

// place is what has been delivered to a directory, by any job of the run.
type place struct {
	sync.Mutex
	delivered map[string]bool
}

func (d *delivery) add(task *client.Task) {
	if d != nil && task.State == client.Succeeded {
		d.due = append(d.due, strconv.FormatInt(task.Index, 10))
	}
}

// fetch delivers what is due, and outlasts the server's absence as a watch does.
func (d *delivery) fetch(ctx context.Context, c *client.Client, job int64) error {
	const perRequest = 2000
	if d == nil || len(d.due) == 0 {
		return nil
	}
	d.place.Lock()
	defer d.place.Unlock()
	if d.place.delivered == nil {
		d.place.delivered = map[string]bool{}
	}
	for tasks := range slices.Chunk(d.due, perRequest) {
		for {
			_, err := c.Fetch(ctx, job, client.FetchOptions{Tasks: strings.Join(tasks, ","), Into: d.into, Delivered: d.place.delivered})
			if err == nil {
				break
			} else if !errors.Is(err, client.ErrUnreachable) {
				return err
			}
			time.Sleep(time.Second / 2)
		}
	}
	d.due = nil
	return nil
}

func (a *app) forgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "forget JOB...",
		Short: "Remove jobs that have ended, and free their space",
		Long: `Remove jobs that have ended, with their logs, outputs and inputs. This cannot be
undone. The server does it by itself 30 days after a job ends, or as its --keep says.
What the jobs used stays in "sheaf usage".`,
		Example: "  sheaf fetch 12 && sheaf forget 12",
		Args:    needsJob(cobra.ArbitraryArgs), ValidArgsFunction: a.completeJobs,
	}
	return a.reporting(a.withClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(targets, func(t target) bool { return t.tasks != "" }) {
			return usage("only whole jobs can be forgotten")
		}
		var failures []error
		for _, t := range targets {
			switch forgotten, err := c.Forget(ctx, t.job); {
			case err != nil:
				failures = append(failures, err)
			case a.json:
				failures = append(failures, a.printJSON(forgotten))
			default:
				a.note("forgot %s, and freed %s of files", t, humanize.IBytes(uint64(forgotten.Freed)))
			}
		}
		return errors.Join(failures...)
	}))
}
