package cli

import (
	"os"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// Commands is the tree of commands, to make manual pages and completions from.
func Commands() *cobra.Command {
	root := (&app{App: &kit.App{Console: console.New(os.Stdout, os.Stderr)}}).root()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	return root
}
