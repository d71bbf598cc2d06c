package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) dataCommand() *cobra.Command {
	return kit.Parent("data", "Keep bundles of files on the grid, for many jobs to use", a.dataPutCommand(), a.dataListCommand(), a.dataRemoveCommand())
}

func (a *app) dataPutCommand() *cobra.Command {
	var quiet bool
	command := &cobra.Command{
		Use:   "put NAME PATH...",
		Short: "Store files as a bundle, or replace it",
		Long: `Store files as a bundle. A job with --data NAME finds them, read-only, in the
directory NAME/ of its sandbox. A single directory gives its contents. Otherwise each
path goes in by its base name.

Putting a bundle again replaces it, and sends only what has changed. Jobs that have
been submitted keep the files that they had.`,
		Example: `  sheaf data put ref /data/genomes/hg38
  sheaf run --data ref --each samples.txt --input 'reads/{}.fq' -- ./align ref/genome.fa {}`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("give the bundle's name, and then its files or directories")
			}
			return nil
		},
		ValidArgsFunction: func(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.completeBundles(command, args, word)
		},
	}
	command.Flags().BoolVarP(&quiet, "quiet", "q", false, "show no progress and no summary")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		a.Graceful.Store(true) // so that the bar is erased
		bar := a.startUploadBar(quiet)
		bundle, err := c.PutBundle(ctx, client.BundleSpec{Name: args[0], Paths: client.Texts(args[1:]...), Progress: bar.update})
		switch progress := bar.stop(); {
		case err != nil:
			a.noteUnfinished(ctx, progress, quiet)
			return err
		case a.JSON:
			return a.PrintJSON(bundle)
		case !quiet:
			a.Note("stored %s, with %s: %s", bundle.Name, console.Count(bundle.Files, "file"), sentLine(progress))
		}
		return nil
	}))
}

// noteUnfinished tells a user who has interrupted an upload that it was not in vain.
func (a *app) noteUnfinished(ctx context.Context, p client.Progress, quiet bool) {
	if ctx.Err() != nil && p.Sent > 0 && !quiet {
		a.Note("interrupted with %s of %s sent; run the same command again to send the rest", kit.ByteSize(p.Sent), kit.ByteSize(p.Missing))
	}
}

func (a *app) dataListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List your bundles", Example: "  sheaf data list", Args: kit.NoArgs}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		bundles, err := c.Bundles(ctx)
		if err != nil {
			return err
		}
		if a.JSON {
			return kit.PrintEach(a.App, bundles)
		}
		table := a.Table("NAME", "SIZE", "FILES", "UPDATED")
		for _, b := range bundles {
			table.Row(b.Name, kit.ByteSize(b.Size), humanize.Comma(b.Files), kit.ShowTime(b.Updated))
		}
		if !table.End() {
			a.Note("no bundles yet; store one with `sheaf data put NAME PATH...`")
		}
		return nil
	}))
}

func (a *app) dataRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "remove NAME...", Short: "Remove bundles", Example: "  sheaf data remove ref",
		Long: "Remove bundles, and free what nothing else needs. Jobs that were submitted with one\nkeep its files until they are forgotten.",
		Args: kit.SomeArgs, ValidArgsFunction: a.completeBundles,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, names []string) error {
		return kit.EachOf(names, func(name string) error {
			switch removed, err := c.RemoveBundle(ctx, name); {
			case err != nil:
				return err
			case a.JSON:
				return a.PrintJSON(removed)
			case removed.Freed == 0:
				a.Note("removed %s; jobs or other bundles still need its files", name)
			default:
				a.Note("removed %s, and freed %s", name, kit.ByteSize(removed.Freed))
			}
			return nil
		})
	}))
}

func (a *app) completeBundles(command *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.Complete(command, func(ctx context.Context, c *client.Client) (names []string) {
		bundles, _ := c.Bundles(ctx)
		for _, b := range bundles {
			if !slices.Contains(given, b.Name) {
				names = append(names, cobra.CompletionWithDesc(b.Name, fmt.Sprintf("%s, %s", kit.ByteSize(b.Size), console.Count(b.Files, "file"))))
			}
		}
		return names
	})
}
