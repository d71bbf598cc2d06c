package gridcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/disk"
	"sheaf/internal/home"
	"sheaf/internal/server/backup"
)

func (a *app) serverBackupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup FILE", Short: "Save all that a running grid holds", Args: kit.OneArg,
		Long: `Save the grid as it is at one moment, while it runs on: jobs, logs, files, users, workers,
usage and configuration. The file has the grid's keys, so only you can read it. An earlier
backup in its place is replaced once the new one is whole. With -, it goes to stdout.`,
		Example: `  sheaf server backup grid.tar
  sheaf server backup - | zstd > grid.tar.zst`,
	}
	return a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		if args[0] != "-" {
			return a.backUp(ctx, c, args[0])
		} else if term.IsTerminal(int(os.Stdout.Fd())) {
			return kit.Usage("a backup is not for a terminal: give a file, or a pipe")
		}
		return c.Backup(ctx, a.Writer(console.Stdout))
	})
}

func (a *app) backUp(ctx context.Context, c *client.Client, path string) error {
	if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return kit.Usage("%q is not a file: name the backup's, or give - for stdout", path)
	}
	if old, err := os.Open(path); err == nil {
		defer old.Close()
		if size, _ := old.Seek(0, io.SeekEnd); size > 0 && !backup.Is(io.NewSectionReader(old, 0, size)) {
			return kit.Usage("%s is not an earlier backup: remove it, or choose another name", path)
		}
		_ = old.Close() // Windows replaces no open file
	}
	a.Graceful.Store(true)
	f, err := os.CreateTemp(filepath.Dir(path), ".sheaf-backup-*")
	if err != nil {
		return kit.Usage("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err := c.Backup(ctx, f); err != nil {
		disk.Discard(f)
		return err
	}
	size, _ := f.Seek(0, io.SeekCurrent)
	if err := disk.Commit(f, path); err != nil {
		return err
	}
	a.Note("saved %s in %s", kit.ByteSize(size), path)
	return nil
}

func (a *app) serverRestoreCommand() *cobra.Command {
	var options backup.Options
	command := &cobra.Command{
		Use: "restore FILE", Short: "Make this home's server from a backup", Args: kit.OneArg,
		Long: `Make this home's server from a backup, or with - from stdin. It is a lone server, which others
can join. Stop the grid's old servers first; its workers can run on, and their tasks with them.

What happened after the backup is gone: tasks that have ended since run again, later jobs' ids
are used again, tokens that were revoked hold again, and newer workers must join again.`,
		Example: `  sheaf server restore grid.tar && sheaf server start`,
		RunE: a.Action(func(ctx context.Context, args []string) (err error) {
			in, dir := os.Stdin, home.Default().Server()
			if args[0] != "-" {
				if in, err = os.Open(args[0]); err != nil {
					return kit.Usage("%w", err)
				}
				defer in.Close()
			} else if term.IsTerminal(int(in.Fd())) {
				return kit.Usage("a backup does not come from a terminal: give a file, or a pipe")
			}
			a.Graceful.Store(true)
			r, err := backup.Restore(ctx, dir, in, options, slog.Default())
			if _, bad := errors.AsType[backup.BadError](err); bad {
				return kit.Usage("%s: %w", in.Name(), err)
			} else if errors.Is(err, backup.ErrOccupied) {
				return fmt.Errorf("%s has a grid already: give --replace to have it moved aside, or use another SHEAF_HOME", dir)
			} else if err != nil {
				return explainInUse(err, dir)
			}
			if r.Aside != "" {
				a.Note("what was here is now in %s", r.Aside)
			}
			a.Note("restored %s as of %s; `sheaf server start` will listen at %s, or where its --listen says",
				console.Count(int64(r.Jobs), "job"), kit.ShowTime(r.Made), r.Listen)
			return nil
		}),
	}
	command.Flags().BoolVar(&options.Replace, "replace", false, "move aside the grid that this home has")
	command.Flags().BoolVar(&options.Force, "force", false, "restore although the grid is still served, as to try a backup out")
	return command
}
