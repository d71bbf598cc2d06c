package labcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) policiesCommand() *cobra.Command {
	return a.Reporting(&cobra.Command{
		Use: "policies", Short: "List the scheduling policies", Args: kit.NoArgs,
		Long: `List the scheduling policies. Each can be tried with ` + "`sheaf lab`" + `, and given as --policy to
a server, whose default it then is. All but the orders can be given to a job.

  switch   hands a job to one policy after another
  slot     fills the slots that are free now
  plan     queues tasks for workers, so a task may wait for a better one
  search   plans, and looks for better plans in the background
  order    decides which job is next`,
		RunE: a.Action(func(context.Context, []string) error {
			if a.JSON {
				return kit.PrintEach(a.App, a.ListPolicies())
			}
			a.printPolicies(a.ListPolicies(), a.Columns(console.Stdout))
			return nil
		}),
	})
}

// printPolicies wraps the rules to fit in room columns, unless that is 0. No other command
// shows a rule, so none may be cut short.
func (a *app) printPolicies(list []kit.ListedPolicy, room int) {
	const narrowest = 20
	names, kinds := len("POLICY"), len("KIND")
	for _, p := range list {
		names, kinds = max(names, len(p.Name)), max(kinds, len(p.Kind))
	}
	table := a.Table("POLICY", "KIND", "RULE")
	for _, p := range list {
		lines := []string{p.Summary}
		if room > 0 {
			lines = wrap(p.Summary, max(room-names-kinds-4, narrowest))
		}
		table.Row(p.Name, p.Kind, lines[0])
		for _, line := range lines[1:] {
			table.Row("", "", line)
		}
	}
	table.End()
}

// wrap breaks a text between words, into at least one line.
func wrap(text string, width int) (lines []string) {
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && console.Width(line)+1+console.Width(word) > width {
			lines, line = append(lines, line), ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return append(lines, line)
}
