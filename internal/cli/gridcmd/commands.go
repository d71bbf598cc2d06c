// Package gridcmd has the commands that run and manage the parts of a grid: servers, workers, pilots and the dashboard.
package gridcmd

import (
	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

type app struct{ *kit.App }

// Commands makes the package's top-level commands.
func Commands(k *kit.App) []*cobra.Command {
	a := &app{k}
	return []*cobra.Command{a.serverCommand(), a.workerCommand(), a.pilotCommand(), a.dashboardCommand(), a.gridengineCommand()}
}
