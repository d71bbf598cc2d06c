package cli

import "github.com/spf13/cobra"

func (a *app) pilotCommand() *cobra.Command {
	return parent("pilot", "Borrow workers from Slurm, Grid Engine or a cloud")
}
