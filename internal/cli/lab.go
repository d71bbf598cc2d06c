package cli

import "github.com/spf13/cobra"

func (a *app) labCommand() *cobra.Command {
	return parent("lab", "Try policies and pools in the simulator",
		a.labSimulateCommand(), a.labCompareCommand(), a.labMapCommand(), a.labPetriCommand())
}
