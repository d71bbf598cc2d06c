package gridcmd

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/gridengine"
	"sheaf/internal/gridengine/request"
)

func (a *app) gridengineCommand() *cobra.Command {
	var force bool
	install := &cobra.Command{
		Use:   "install DIR",
		Short: "Put qsub, qstat and the rest in DIR",
		Long: "Put links to this program in DIR, under the names of Grid Engine's commands:\n" + strings.Join(gridengine.Names(), ", ") + `.
They work on the grid that you are logged in to.

It prints the lines that set up a shell for them.`,
		Example: `  sheaf gridengine install ~/gridengine >> ~/.bashrc`,
		Args:    kit.OneArg,
		RunE: a.Action(func(_ context.Context, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err == nil {
				err = gridengine.Install(dir, force)
			}
			if err != nil {
				return err
			}
			a.Printf("export SGE_ROOT=%s\nexport PATH=\"$SGE_ROOT:$PATH\"\n", request.Quote(dir))
			return nil
		}),
	}
	install.Flags().BoolVar(&force, "force", false, "replace other programs of those names")
	return kit.Parent("gridengine", "Stand in for Grid Engine", install)
}
