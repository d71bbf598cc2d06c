package cli

import "github.com/spf13/cobra"

func (a *app) labPetriCommand() *cobra.Command { return &cobra.Command{Use: "petri"} }
