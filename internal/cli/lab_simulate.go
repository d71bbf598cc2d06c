package cli

import "github.com/spf13/cobra"

func (a *app) labSimulateCommand() *cobra.Command { return &cobra.Command{Use: "simulate"} }
