package gridcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/pilot"
	"sheaf/internal/pilot/fleet"
)

func (a *app) pilotStatusCommand() *cobra.Command {
	return a.Reporting(&cobra.Command{
		Use: "status [NAME]", Short: "Show the pilots of this SHEAF_HOME, and the last error",
		Example: "  sheaf pilot status\n  sheaf pilot status slurm --json | jq -r .last_error.message", Args: kit.OptionalArg,
		RunE: a.Action(func(_ context.Context, args []string) error {
			fleets, err := readFleets(args)
			switch {
			case a.JSON:
				return errors.Join(err, kit.PrintEach(a.App, fleets))
			case len(fleets) == 0 && err == nil:
				a.Note("no pilots have been started from here; see `sheaf pilot start --help`")
			}
			for i, s := range fleets {
				if i > 0 {
					a.Printf("\n")
				}
				a.showFleet(s)
			}
			return err
		}),
	})
}

// readFleets reads the one that is named, or else all.
func readFleets(names []string) (fleets []pilot.Status, err error) {
	dirs, err := os.ReadDir(pilotsDir())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, dir := range dirs {
		if !dir.IsDir() || len(names) > 0 && dir.Name() != names[0] {
			continue
		}
		if s, readErr := pilot.Read(filepath.Join(pilotsDir(), dir.Name())); readErr == nil {
			fleets = append(fleets, s)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	if len(names) > 0 && fleets == nil && err == nil {
		err = fmt.Errorf("no pilots named %q have been started from here; `sheaf pilot status` shows those that have", names[0])
	}
	return fleets, err
}

func (a *app) showFleet(s pilot.Status) {
	line := func(label, text string) {
		a.Printf("%s  %s\n", a.Out.Paint(console.Dim, fmt.Sprintf("%-10s", label)), console.Inert(text))
	}
	ago := func(at time.Time) string { return console.Duration(time.Since(at)) + " ago" }
	state := "active (" + s.System + ")"
	if !s.Active {
		state = "stopped; this is how things stood " + ago(s.Updated)
	}
	line("name", s.Name)
	line("state", state)
	line("pilots", fmt.Sprintf("%d of at most %d, each with %s for %s", s.Held(), s.MaxPilots, console.Count(int64(s.Slots), "slot"), console.Duration(s.TimeLimit.Duration())))
	if d := s.Demand; s.Active {
		if d.Tasks > 0 {
			line("waiting", fmt.Sprintf("%s, enough for %s", console.Count(d.Tasks, "task"), console.Count(int64(d.Workers), "more pilot")))
		} else {
			line("waiting", "no task that a new pilot would start")
		}
		for _, u := range d.Unmet {
			line("left out", console.Count(u.Tasks, "task")+": "+u.Reason)
		}
		if pause := time.Until(s.PausedUntil); pause > 0 {
			line("paused", fmt.Sprintf("for %s more, after %s in a row", console.Duration(pause), console.Count(int64(s.Rejections+s.Failures), "failure")))
		}
	}
	if e := s.LastError; e != nil {
		line("last error", ago(e.At)+": "+e.Message)
	}
	line("logs", s.Dir)
	if len(s.Pilots)+len(s.Ended) > 0 {
		a.Printf("\n")
	}
	styles := map[fleet.State]console.Style{fleet.Running: console.Green, fleet.Failed: console.Red, fleet.Lost: console.Red, fleet.Finished: console.Dim, fleet.Cancelled: console.Dim}
	table := a.Table("PILOT", "ID", "STATE", "SINCE", "HOST", "ATTEMPTS", "NOTES")
	for _, p := range slices.Concat(s.Ended, s.Pilots) {
		if p.Lingers {
			p.Reason = strings.TrimPrefix(p.Reason+"; its job has yet to be cancelled", "; ")
		}
		table.Row(console.Inert(p.Name), console.Inert(cmp.Or(p.ID, "-")), a.Out.Paint(styles[p.State], string(p.State)), ago(p.Since),
			console.Inert(cmp.Or(p.Host, "-")), kit.UnlessZero(p.Attempts), console.Inert(p.Reason))
	}
	table.End()
}
