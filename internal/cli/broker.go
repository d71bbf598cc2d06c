package cli

import "github.com/spf13/cobra"

func (a *app) brokerCommand() *cobra.Command {
	return parent("broker", "Match users with the grids of other sites")
}
