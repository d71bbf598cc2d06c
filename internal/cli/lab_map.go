package cli

import "github.com/spf13/cobra"

func (a *app) labMapCommand() *cobra.Command { return &cobra.Command{Use: "map"} }
