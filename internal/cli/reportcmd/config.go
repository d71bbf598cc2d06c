package reportcmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/config"
	"sheaf/internal/console"
)

func (a *app) configCommand() *cobra.Command {
	return kit.Parent("config", "Check and show the grid's configuration", a.configCheckCommand(), a.configShowCommand())
}

func (a *app) configCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check FILE", Short: "Check a configuration file, without a grid", Example: "  sheaf config check grid.yaml", Args: kit.OneArg,
		RunE: a.Action(func(_ context.Context, args []string) error {
			if args[0] == "" {
				return kit.Usage("the file's name is empty")
			}
			file, err := config.Load(args[0], a.Policies())
			if err != nil {
				return kit.Usage("%w", err)
			}
			l := file.Layout
			a.Note("%s is sound: %s, %s, %s, %s and %s", args[0], console.Count(int64(len(l.Groups)), "group"), console.Count(int64(len(l.PolicyGroups)), "policy group"),
				console.Count(int64(len(l.Queues)), "queue"), console.Count(int64(len(l.Users)), "user"), console.Count(int64(len(l.Resources)), "grid-wide resource"))
			return nil
		}),
	}
}

func (a *app) configShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "show", Short: "Print the configuration that is in force", Example: "  sheaf config show", Args: kit.NoArgs,
		Long: `Print the configuration that is in force, and say which file the server reads it from. The server
puts a change in force within a second or two. If the file has become unusable, this says why and exits with 1.
Only administrators may see it.`,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		inForce, err := c.Config(ctx)
		switch {
		case err != nil:
			return err
		case a.JSON:
			err = a.PrintJSON(inForce)
		case inForce.Text == "":
			a.Note("nothing is configured, and the order is %s; the server watches %s", inForce.Order, inForce.File)
		default:
			a.Printf("%s", inForce.Text)
			a.Note("that is %s, in force since %s", inForce.File, inForce.Since.Local().Format(time.DateTime))
		}
		if inForce.Error != "" {
			return errors.New("the file has changed, and is not in force: " + inForce.Error)
		}
		return err
	}))
}
