package cli

import "github.com/spf13/cobra"

func (a *app) labCompareCommand() *cobra.Command { return &cobra.Command{Use: "compare"} }
