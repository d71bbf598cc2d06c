package gridcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) workerListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the grid's workers", Example: "  sheaf worker list", Args: kit.NoArgs}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		workers, err := c.Workers(ctx)
		if err != nil {
			return err
		}
		if a.JSON {
			return kit.PrintEach(a.App, workers)
		}
		table := a.Table("NAME", "STATE", "SLOTS", "MEMORY", "GPUS", "SPEED", "LOAD", "CACHE", "PLATFORM", "NOTES")
		for _, w := range workers {
			table.Row(a.workerRow(w)...)
		}
		if !table.End() {
			a.Note("no workers yet; start one with `sheaf worker start --join \"$(sheaf token worker)\"`")
		}
		for _, w := range workers {
			if skew := w.Skew.Duration(); skew.Abs() > time.Minute && w.State != "lost" {
				a.Warn("the clock of %s is %s off; Sheaf does not mind, but its tasks may", w.Name, console.Duration(skew.Abs()))
			}
		}
		return nil
	}))
}

func (a *app) workerRow(w client.Worker) []string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(w.Labels)) {
		labels = append(labels, key+"="+w.Labels[key])
	}
	if len(w.Resources) > 0 {
		labels = append(labels, "resources:"+strings.ReplaceAll((*kit.Counts)(&w.Resources).String(), " ", ","))
	}
	if len(w.Groups) > 0 {
		labels = append(labels, "groups:"+strings.Join(w.Groups, ","))
	}
	style, load := console.Green, fmt.Sprintf("%.2f", w.Load)
	switch w.State {
	case "lost":
		style, load = console.Dim, "-"
	case "owner", "draining", "pending":
		style = console.Yellow
	case "quarantined", "revoked":
		style = console.Red
	}
	cache := "-"
	if w.CacheUsed > 0 {
		cache = kit.ByteSize(w.CacheUsed)
	}
	if w.TimeLeft != nil {
		labels = slices.Insert(labels, 0, "("+console.Duration(w.TimeLeft.Duration())+" left)")
	}
	if w.GridOwnerOnly {
		labels = slices.Insert(labels, 0, "(only the owner's tasks)")
	}
	if w.Reason != "" {
		labels = slices.Insert(labels, 0, "("+w.Reason+")")
	}
	if w.Slots == 0 { // it has not been let in to describe itself
		return []string{w.Name, a.Out.Paint(style, w.State), "-", "-", "-", "-", "-", "-", "-", console.Inert(strings.Join(labels, " "))}
	}
	return []string{
		w.Name, a.Out.Paint(style, w.State), fmt.Sprintf("%d/%d", w.SlotsUsed, w.Slots), kit.ByteSize(w.Memory),
		kit.UnlessZero(int64(w.GPUs)), fmt.Sprintf("%.0f", w.Benchmark), load, cache, console.Inert(w.OS + "/" + w.Arch), console.Inert(strings.Join(labels, " ")),
	}
}

func (a *app) workerDrainCommand() *cobra.Command {
	var options client.DrainOptions
	command := a.workerChange(&cobra.Command{
		Use: "drain NAME...", Short: "Give a worker no more tasks",
		Long: "Give a worker no more tasks until it is resumed. Those that take snapshots move to\nother workers, and the rest finish.",
	}, func(ctx context.Context, c *client.Client, name string) (*client.Worker, error) {
		return c.DrainWorker(ctx, name, options)
	})
	command.Flags().BoolVar(&options.Now, "now", false, "also stop the other tasks, and run them again elsewhere")
	return command
}

func (a *app) workerResumeCommand() *cobra.Command {
	return a.workerChange(&cobra.Command{Use: "resume NAME...", Short: "End a worker's drain or quarantine"},
		func(ctx context.Context, c *client.Client, name string) (*client.Worker, error) {
			return c.ResumeWorker(ctx, name)
		})
}

func (a *app) workerApproveCommand() *cobra.Command {
	return a.workerChange(&cobra.Command{
		Use: "approve NAME...", Short: "Let a pending or revoked worker take tasks",
		Long: `Let a worker take tasks if it was revoked, or waits for approval as new ones do after
"sheaf server start --approve-workers". "sheaf worker list" shows where it joined
from, and the key that it also prints itself.`,
	}, func(ctx context.Context, c *client.Client, name string) (*client.Worker, error) {
		return c.ApproveWorker(ctx, name)
	})
}

func (a *app) workerRevokeCommand() *cobra.Command {
	return a.workerChange(&cobra.Command{
		Use: "revoke NAME...", Short: "Shut a worker out, and free its name",
		Long: `Disconnect a worker at once and bar its key. Its tasks run elsewhere, and another worker
can take its name. Whoever still has a token for workers can join with a new key, so
see also "sheaf token revoke" and "sheaf server start --approve-workers".`,
	}, func(ctx context.Context, c *client.Client, name string) (*client.Worker, error) {
		return c.RevokeWorker(ctx, name)
	})
}

func (a *app) workerChange(command *cobra.Command, change func(context.Context, *client.Client, string) (*client.Worker, error)) *cobra.Command {
	command.Args, command.ValidArgsFunction = kit.SomeArgs, a.CompleteWorkers
	command.Example = "  sheaf worker " + command.Name() + " desk-12"
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, names []string) error {
		return kit.EachOf(names, func(name string) error {
			switch w, err := change(ctx, c, name); {
			case err != nil:
				return err
			case a.JSON:
				return a.PrintJSON(w)
			case w.State == "revoked":
				a.Note("%s: revoked", name)
			case command.Name() == "approve":
				a.Note("%s: approved", name)
			default:
				a.Note("%s: %s, with %s", name, w.State, console.Count(int64(w.Running), "running task"))
			}
			return nil
		})
	}))
}
