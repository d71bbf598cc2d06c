package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/console"
	"sheaf/policy"
)

type listedPolicy struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Job and Order say whether it can be a job's policy, and a grid's job order.
	Job     bool   `json:"job"`
	Order   bool   `json:"order"`
	Summary string `json:"summary"`
}

func (a *app) policies() []policy.Policy { return slices.Concat(policy.Builtin(), a.extra) }

// checkExtra refuses a program's own policies if they cannot work.
func checkExtra(extra []policy.Policy) error {
	all := policy.Builtin()
	for _, p := range extra {
		switch {
		case !parameterName.MatchString(p.Name) || p.Name == "all" || slices.ContainsFunc(all, func(other policy.Policy) bool { return other.Name == p.Name }):
			return fmt.Errorf("this program's policy %q needs a name that is one word, and that no other has", p.Name)
		case p.Placement != nil && p.Planner != nil:
			return fmt.Errorf("this program's policy %s has both a Placement and a Planner", p.Name)
		}
		all = append(all, p)
	}
	return nil
}

func (a *app) listPolicies() (list []listedPolicy) {
	for _, p := range a.policies() {
		kind := "slot"
		switch _, searches := p.Planner.(policy.Searcher); {
		case p.GridOnly:
			kind = "order"
		case p.Trigger != nil:
			kind = "switch"
		case searches:
			kind = "search"
		case p.Planner != nil:
			kind = "plan"
		}
		list = append(list, listedPolicy{p.Name, kind, !p.GridOnly, p.Order != nil, p.Summary})
	}
	return list
}

// completePolicies makes a flag complete to the policies that pass a test, which may be nil.
func (a *app) completePolicies(command *cobra.Command, flag string, keep func(listedPolicy) bool) {
	var words []string
	for _, p := range a.listPolicies() {
		if keep == nil || keep(p) {
			words = append(words, cobra.CompletionWithDesc(p.Name, p.Summary))
		}
	}
	completeWords(command, flag, words...)
}

func isOrder(p listedPolicy) bool { return p.Order }

func (a *app) policiesCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use: "policies", Short: "List the scheduling policies", Args: cobra.NoArgs,
		Long: `List the scheduling policies. Each can be tried with ` + "`sheaf lab`" + `, and given as --policy to
a server, whose default it then is. All but the orders can be given to a job.

  switch   hands a job to one policy after another
  slot     fills the slots that are free now
  plan     queues tasks for workers, so a task may wait for a better one
  search   plans, and looks for better plans in the background
  order    decides which job is next`,
		RunE: a.action(func(context.Context, []string) error {
			if a.json {
				return printEach(a, a.listPolicies())
			}
			a.printPolicies(a.listPolicies(), a.Columns(console.Stdout))
			return nil
		}),
	})
}

// printPolicies wraps the rules to fit in room columns, unless that is 0. No other command
// shows a rule, so none may be cut short.
func (a *app) printPolicies(list []listedPolicy, room int) {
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
