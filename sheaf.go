// Package sheaf lets a program be the sheaf command, with policies of its own.
package sheaf

import (
	"os"

	"sheaf/internal/cli"
	"sheaf/policy"
)

// Main runs the sheaf command, and exits. The given policies join the built-in ones, for jobs,
// servers and the lab. Call it first in main, since workers run their own program again to
// supervise tasks.
func Main(policies ...policy.Policy) { os.Exit(cli.Main(policies...)) }
