// Package jobcmd has the commands that submit, follow and change jobs.
package jobcmd

import (
	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

type app struct{ *kit.App }

// Commands makes the package's top-level commands.
func Commands(k *kit.App) []*cobra.Command {
	a := &app{k}
	return append(a.changeCommands(),
		a.runCommand(), a.submitCommand(), a.shellCommand(), a.graphCommand(), a.dataCommand(), a.statusCommand(), a.tasksCommand(),
		a.whyCommand(), a.logsCommand(), a.waitCommand(), a.fetchCommand(), a.alterCommand(), a.forgetCommand())
}
