// Package kit is what all of sheaf's commands share: the console, the login, --json, errors of usage,
// the values of flags and their completion.
package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/policy"
)

// App is what all commands share.
type App struct {
	*console.Console
	Version string
	// Extra are the policies that this program has beside the built-in ones.
	Extra []policy.Policy
	// Grid and JSON are the flags of those names.
	Grid string
	JSON bool
	// Graceful is set by a command that has something to wind up when it is
	// interrupted. Any other just ends.
	Graceful atomic.Bool
	// Parting is said if a second signal cuts the winding up short.
	Parting atomic.Pointer[string]
	// started is set once the command line has been accepted.
	started bool
}

// Execute runs the command line, and returns the exit status.
func (a *App) Execute(root *cobra.Command) int {
	ctx := a.trapSignals()
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = Usage("%w\nSee `%s --help`.", err, command.CommandPath())
	}
	if ctx.Err() == nil && err == nil {
		err = a.Flush()
	} else if ctx.Err() == nil {
		_ = a.Flush() // the first error is the one to report
	}
	return a.Report(ctx, err)
}

// Action makes a command's body. Errors from before it are errors of usage.
func (a *App) Action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		return body(command.Context(), args)
	}
}

// WithClient makes a command talk to the grid that the user is logged in to, and
// gives it --grid.
func (a *App) WithClient(command *cobra.Command, body func(context.Context, *client.Client, []string) error) *cobra.Command {
	a.AddGridFlag(command)
	command.RunE = a.Action(func(ctx context.Context, args []string) error {
		c, err := client.Open(a.Grid)
		if err != nil {
			return err
		}
		defer c.Close()
		return body(ctx, c, args)
	})
	return command
}

// Reporting gives a command --json.
func (a *App) Reporting(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.JSON, "json", false, "print JSON: one object, or for a list one on each line")
	return command
}

// PrintJSON prints a value on one line.
func (a *App) PrintJSON(v any) error {
	out := json.NewEncoder(a.Writer(console.Stdout))
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

// PrintEach prints a list as JSON, a value on each line.
func PrintEach[T any](a *App, values []T) error {
	for _, v := range values {
		if err := a.PrintJSON(v); err != nil {
			return err
		}
	}
	return nil
}

// Note says something on stderr.
func (a *App) Note(format string, args ...any) { a.Say("sheaf: %s", fmt.Sprintf(format, args...)) }

// Warn is Note for a warning, in which users' text is made inert.
func (a *App) Warn(format string, args ...any) {
	a.Note("%s %s", a.Err.Paint(console.Yellow, "warning:"), console.Inert(fmt.Sprintf(format, args...)))
}

// GridFlag is what a suggested command needs in order to reach the same grid as this one.
func (a *App) GridFlag() string {
	if a.Grid == "" {
		return ""
	}
	return " --grid " + a.Grid
}

// AddGridFlag gives a command --grid.
func (a *App) AddGridFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.Grid, "grid", "", "use the login `NAME` (default the latest)")
	_ = command.RegisterFlagCompletionFunc("grid", completeGrids) // fails only for a flag that is not there
}

// ReadToken reads the token - from stdin.
func ReadToken(arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<16))
	return string(data), err
}

// EachOf acts on every argument, also after a refusal, for as long as the server is there.
func EachOf[T any](args []T, act func(T) error) error {
	var failures []error
	for _, arg := range args {
		err := act(arg)
		if failures = append(failures, err); errors.Is(err, client.ErrUnreachable) {
			break
		}
	}
	return errors.Join(failures...)
}
