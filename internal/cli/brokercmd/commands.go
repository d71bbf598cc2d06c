// Package brokercmd has the commands that run a broker, log in to one and look at it.
package brokercmd

import (
	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

type app struct{ *kit.App }

// Commands makes the package's top-level commands.
func Commands(k *kit.App) []*cobra.Command {
	a := &app{k}
	return []*cobra.Command{a.brokerCommand()}
}
