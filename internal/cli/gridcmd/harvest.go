package gridcmd

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/owner"
	"sheaf/internal/worker"
	"sheaf/internal/worker/state"
)

// The defaults of harvesting.
const (
	defaultIdle     = 5 * time.Minute
	defaultPatience = 10 * time.Minute
	defaultPause    = 8 * time.Hour
)

// harvestFlags are the flags with which a worker yields to its machine's owner.
type harvestFlags struct {
	harvest         bool
	check, reaction string
	hours           []string
	idle, patience  kit.Duration
}

func (h *harvestFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&h.harvest, "harvest", false, "work only while the machine's owner is not using it")
	flags.StringVar(&h.check, "owner-check", "", "sense the owner by a shell `COMMAND`, run every second: exit 0 means in use")
	flags.StringArrayVar(&h.hours, "owner-hours", nil, "count the machine as in use in these `HOURS`, such as 'Mon-Fri 8-18' (repeatable)")
	flags.Var(&h.idle, "owner-idle", "how long the owner must have been away (default 5m)")
	flags.StringVar(&h.reaction, "on-owner", "", "`ACTION` for tasks when the owner returns: migrate, suspend or background (default as its policy group says, or migrate)")
	flags.Var(&h.patience, "suspend-for", "how long tasks stay suspended before they migrate (default 10m)")
	kit.CompleteWords(command, "on-owner", string(state.Migrate), string(state.Suspend), string(state.Background))
}

func (h *harvestFlags) apply(config *worker.Config) error {
	reaction := cmp.Or(state.Reaction(h.reaction), state.Migrate)
	switch {
	case !h.harvest && h.check == "" && (h.reaction != "" || len(h.hours) > 0 || h.idle+h.patience > 0):
		return kit.Usage("--on-owner, --owner-hours, --owner-idle and --suspend-for need --harvest or --owner-check")
	case !h.harvest && h.check == "":
		return nil
	case reaction != state.Migrate && reaction != state.Suspend && reaction != state.Background:
		return kit.Usage("--on-owner is %q, and must be migrate, suspend or background", h.reaction)
	case h.patience > 0 && reaction != state.Suspend:
		return kit.Usage("--suspend-for needs --on-owner suspend")
	case h.idle > 0 && h.check != "":
		return kit.Usage("--owner-idle is for the built-in sensing, which --owner-check replaces")
	}
	for _, text := range h.hours {
		hours, err := owner.ParseHours(text)
		if err != nil {
			return kit.Usage("--owner-hours: %w", err)
		}
		config.OwnerHours = append(config.OwnerHours, hours)
	}
	config.Harvest = state.Harvest{Reaction: reaction, Patience: cmp.Or(time.Duration(h.patience), defaultPatience), Chosen: h.reaction != ""}
	config.OwnerCheck, config.Idle = h.check, cmp.Or(time.Duration(h.idle), defaultIdle)
	return nil
}

func (a *app) workerPauseCommand() *cobra.Command {
	var span kit.Duration
	command := &cobra.Command{
		Use:   "pause",
		Short: "Take this machine back for a while",
		Long: `Take this machine back: its workers that run with --harvest or --owner-check treat it
as in use. Any account can do this, and it needs no login.`,
		Example: "  sheaf worker pause --for 2h", Args: kit.NoArgs,
		RunE: a.Action(func(context.Context, []string) error {
			until := time.Now().Add(cmp.Or(time.Duration(span), defaultPause))
			if err := owner.Pause(until); err != nil {
				return err
			}
			a.Note("harvesting workers on this machine pause until %s, or until `sheaf worker unpause`", until.Format("Mon 2 Jan 15:04"))
			return nil
		}),
	}
	command.Flags().Var(&span, "for", "how long (default 8h)")
	return command
}

func (a *app) workerUnpauseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "unpause", Short: "End your pause of this machine", Args: kit.NoArgs,
		RunE: a.Action(func(context.Context, []string) error {
			if err := owner.Unpause(); err != nil {
				return err
			}
			a.Note("you no longer pause this machine")
			return nil
		}),
	}
}
