// Sheaf runs batches of command-line tasks on one machine or on many.
package main

import (
	"os"

	"sheaf/internal/cli"
)

func main() { os.Exit(cli.Main()) }
