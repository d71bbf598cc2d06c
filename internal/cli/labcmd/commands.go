// Package labcmd has the commands that list policies, and try them in the simulator.
package labcmd

import (
	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

type app struct{ *kit.App }

// Commands makes the package's top-level commands.
func Commands(k *kit.App) []*cobra.Command {
	a := &app{k}
	return []*cobra.Command{a.policiesCommand(), a.labCommand()}
}
