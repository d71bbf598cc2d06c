package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

// app gives version.go and manual.go the kit under short names.
type app struct {
	*kit.App
	json bool
}

func (a *app) action(body func(context.Context, []string) error) func(*cobra.Command, []string) error {
	return a.Action(func(ctx context.Context, args []string) error {
		a.json = a.JSON
		return body(ctx, args)
	})
}

func (a *app) reporting(command *cobra.Command) *cobra.Command { return a.Reporting(command) }

func (a *app) printJSON(v any) error { return a.PrintJSON(v) }
