// Package reportcmd has the commands that show how a grid is set up, divided and used.
package reportcmd

import (
	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

type app struct{ *kit.App }

// Commands makes the package's top-level commands.
func Commands(k *kit.App) []*cobra.Command {
	a := &app{k}
	return []*cobra.Command{a.usageCommand(), a.sharesCommand(), a.queuesCommand(), a.resourcesCommand(), a.configCommand(), a.forecastCommand()}
}
