// Package cli is the sheaf command: a file for each subcommand, on top of package
// client.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/agent"
	"sheaf/internal/console"
	"sheaf/internal/gridengine"
	"sheaf/internal/proc"
	"sheaf/policy"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitInterrupted = 130
	exitPipe        = 141 // what a shell reports for SIGPIPE
)

// app is what all commands share.
type app struct {
	*console.Console
	// extra are the policies that this program has beside the built-in ones.
	extra []policy.Policy
	grid  string
	json  bool
	// graceful is set by a command that has something to wind up when it is
	// interrupted. Any other just ends.
	graceful atomic.Bool
	// parting is said if a second signal cuts the winding up short.
	parting atomic.Pointer[string]
	// started is set once the command line has been accepted.
	started bool
}

// Main runs the program and returns its exit status.
func Main(extra ...policy.Policy) int {
	proc.KeepIfAsked()
	agent.RunIfAsked()
	gridengine.RunIfAsked()
	a := &app{Console: console.New(os.Stdout, os.Stderr), extra: extra}
	if err := checkExtra(extra); err != nil {
		return a.report(context.Background(), err)
	}
	ctx := a.trapSignals()
	command, err := a.root().ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = usage("%w\nSee `%s --help`.", err, command.CommandPath())
	}
	if ctx.Err() == nil && err == nil {
		err = a.Flush()
	} else if ctx.Err() == nil {
		_ = a.Flush() // the first error is the one to report
	}
	return a.report(ctx, err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sheaf",
		Short: "Run batches of command-line tasks on one machine or on many",
		Long: `Sheaf runs batches of command-line tasks on one machine or on many.

Exit status: 0 done; 1 a task failed or the request was refused; 2 wrong usage or
a bad input file; 3 server unreachable; 130 interrupted.`,
		Example: `  # On this machine, with nothing to set up
  sheaf run --range 1-1000 -- factor {}

  # On a grid
  sheaf server start --listen :7433
  sheaf worker start --join "$(sheaf token worker)"    # on each machine
  sheaf run --each files.txt -- gzip {}`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Running work:", []*cobra.Command{a.runCommand(), a.submitCommand(), a.shellCommand(), a.graphCommand(), a.dataCommand()}},
		{"Following it:", slices.Concat(
			[]*cobra.Command{a.statusCommand(), a.tasksCommand(), a.whyCommand(), a.logsCommand(), a.waitCommand(), a.fetchCommand(), a.dashboardCommand()},
			a.changeCommands(), []*cobra.Command{a.alterCommand(), a.forgetCommand(), a.usageCommand()})},
		{"Making a grid:", []*cobra.Command{a.serverCommand(), a.workerCommand(), a.tokenCommand(), a.loginCommand(), a.logoutCommand(), a.gridengineCommand()}},
		{"Sharing it:", []*cobra.Command{a.userCommand(), a.sharesCommand(), a.queuesCommand(), a.resourcesCommand(), a.configCommand(), a.auditCommand()}},
		{"Reaching further:", []*cobra.Command{a.pilotCommand(), a.brokerCommand()}},
		{"Choosing a policy:", []*cobra.Command{a.policiesCommand(), a.forecastCommand(), a.labCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

// action makes a command's body. Errors from before it are errors of usage.
func (a *app) action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		return body(command.Context(), args)
	}
}

// withClient makes a command talk to the grid that the user is logged in to, and
// gives it --grid.
func (a *app) withClient(command *cobra.Command, body func(context.Context, *client.Client, []string) error) *cobra.Command {
	a.addGridFlag(command)
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		c, err := client.Open(a.grid)
		if err != nil {
			return err
		}
		defer c.Close()
		return body(ctx, c, args)
	})
	return command
}

// reporting gives a command --json.
func (a *app) reporting(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON: one object, or for a list one on each line")
	return command
}

func (a *app) printJSON(v any) error {
	out := json.NewEncoder(a.Writer(console.Stdout))
	out.SetEscapeHTML(false)
	return out.Encode(v)
}

// parent is a command that only has subcommands.
func parent(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(commands...)
	return command
}

func (a *app) note(format string, args ...any) { a.Say("sheaf: %s", fmt.Sprintf(format, args...)) }

func (a *app) warn(format string, args ...any) {
	a.note("%s %s", a.Err.Paint(console.Yellow, "warning:"), console.Inert(fmt.Sprintf(format, args...)))
}

// signalled is the cause with which a signal ends the context.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return s.String() }

// sameSignal is the time within which two signals count as one.
const sameSignal = 500 * time.Millisecond

// trapSignals returns a context that the first signal ends. The second, or the
// first if the command has nothing to wind up, ends the process.
func (a *app) trapSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe must be an error to clean up after, and not sudden death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		if cancel(signalled{<-signals}); a.graceful.Load() {
			// A closing terminal sends a signal twice, and so does timeout(1).
			first := time.Now()
			for s := range signals {
				if s != syscall.SIGHUP && time.Since(first) > sameSignal {
					break
				}
			}
			if words := a.parting.Load(); words != nil {
				_, _ = fmt.Fprintf(os.Stderr, "sheaf: %s\n", *words)
			}
		}
		os.Exit(exitInterrupted)
	}()
	return ctx
}

// usageError is wrong usage, or a bad input file.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errTasksFailed ends a command whose summary has already said what went wrong.
var errTasksFailed = errors.New("not every task succeeded")

// report prints an error and turns it into the exit status.
func (a *app) report(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	case console.Closed(err):
		return exitPipe
	case errors.Is(err, errTasksFailed):
		return exitFailed
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = console.Inert(strings.ReplaceAll(line, "\t", "  "))
	}
	a.note("%s", strings.Join(lines, "\n"))
	_, misused := errors.AsType[usageError](err)
	switch refusal, _ := errors.AsType[*client.Error](err); {
	case misused, refusal != nil && refusal.Code == client.CodeInvalid:
		return exitUsage
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, client.ErrNoLogin):
		return exitUnreachable
	}
	return exitFailed
}
