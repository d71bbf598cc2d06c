// Package accesscmd has the commands that manage tokens, logins and users.
package accesscmd

import (
	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

type app struct{ *kit.App }

// Commands makes the package's top-level commands.
func Commands(k *kit.App) []*cobra.Command {
	a := &app{k}
	return []*cobra.Command{a.tokenCommand(), a.loginCommand(), a.logoutCommand(), a.userCommand(), a.auditCommand()}
}
