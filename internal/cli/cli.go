// Package cli is the sheaf command. It gathers the commands of its subpackages, which work through
// package client.
package cli

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/agent"
	"sheaf/internal/cli/accesscmd"
	"sheaf/internal/cli/brokercmd"
	"sheaf/internal/cli/gridcmd"
	"sheaf/internal/cli/jobcmd"
	"sheaf/internal/cli/kit"
	"sheaf/internal/cli/labcmd"
	"sheaf/internal/cli/reportcmd"
	"sheaf/internal/console"
	"sheaf/internal/gridengine"
	"sheaf/internal/proc"
	"sheaf/policy"
)

type app struct{ *kit.App }

// Main runs the program and returns its exit status.
func Main(extra ...policy.Policy) int {
	proc.KeepIfAsked()
	agent.RunIfAsked()
	gridengine.RunIfAsked()
	a := &app{App: &kit.App{Console: console.New(os.Stdout, os.Stderr), Extra: extra, Version: version()}}
	if err := checkExtra(extra); err != nil {
		return a.Report(context.Background(), err)
	}
	return a.Execute(a.root())
}

// groups has the top-level commands as help shows them.
var groups = []struct{ title, commands string }{
	{"Running work:", "run submit shell graph data"},
	{"Following it:", "status tasks why logs wait fetch dashboard cancel hold suspend release retry alter forget usage"},
	{"Making a grid:", "server worker token login logout gridengine"},
	{"Sharing it:", "user shares queues resources config audit"},
	{"Reaching further:", "pilot broker"},
	{"Choosing a policy:", "policies forecast lab"},
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sheaf",
		Short: "Run batches of command-line tasks on one machine or on many",
		Long: `Sheaf runs batches of command-line tasks on one machine or on many.

A job has tasks, and each run of a task on a worker is an attempt. A grid is a server
and its workers. With no grid, "sheaf run" uses this machine's cores.

Exit status: 0 done; 1 a task failed or the request was refused; 2 wrong usage or
a bad input file; 3 server unreachable; 130 interrupted.`,
		Example: `  # On this machine, with nothing to set up
  sheaf run --range 1-1000 -- factor {}

  # On a grid
  sheaf server start --listen :7433        # on one machine
  sheaf token worker                       # beside it: prints a TOKEN
  sheaf worker start --join TOKEN          # on every machine that should work
  sheaf run --each files.txt -- gzip {}    # beside the server`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	byName := map[string]*cobra.Command{}
	for _, commands := range []func(*kit.App) []*cobra.Command{
		jobcmd.Commands, gridcmd.Commands, accesscmd.Commands, reportcmd.Commands, brokercmd.Commands, labcmd.Commands,
	} {
		for _, command := range commands(a.App) {
			byName[command.Name()] = command
		}
	}
	cobra.EnableCommandSorting = false
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for name := range strings.FieldsSeq(group.commands) {
			byName[name].GroupID = group.title
			root.AddCommand(byName[name])
		}
	}
	root.AddCommand(a.versionCommand())
	root.Flags().Bool("version", false, "print the version")
	a.SetUpHelp(root)
	return root
}

var policyName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

// checkExtra refuses a program's own policies if they cannot work.
func checkExtra(extra []policy.Policy) error {
	all := policy.Builtin()
	for _, p := range extra {
		switch {
		case !policyName.MatchString(p.Name) || p.Name == "all" || slices.ContainsFunc(all, func(other policy.Policy) bool { return other.Name == p.Name }):
			return fmt.Errorf("this program's policy %q needs a name that is one word, and that no other has", p.Name)
		case p.Placement != nil && p.Planner != nil:
			return fmt.Errorf("this program's policy %s has both a Placement and a Planner", p.Name)
		}
		all = append(all, p)
	}
	return nil
}
