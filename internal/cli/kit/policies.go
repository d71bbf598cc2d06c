package kit

import (
	"slices"

	"github.com/spf13/cobra"

	"sheaf/policy"
)

// ListedPolicy is a policy as `sheaf policies` shows it.
type ListedPolicy struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Job and Order say whether it can be a job's policy, and a grid's job order.
	Job     bool   `json:"job"`
	Order   bool   `json:"order"`
	Summary string `json:"summary"`
}

// Policies are the built-in ones, and then this program's own.
func (a *App) Policies() []policy.Policy { return slices.Concat(policy.Builtin(), a.Extra) }

// ListPolicies describes the Policies.
func (a *App) ListPolicies() (list []ListedPolicy) {
	for _, p := range a.Policies() {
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
		list = append(list, ListedPolicy{p.Name, kind, !p.GridOnly, p.Order != nil, p.Summary})
	}
	return list
}

// CompletePolicies makes a flag complete to the policies that pass a test, which may be nil.
func (a *App) CompletePolicies(command *cobra.Command, flag string, keep func(ListedPolicy) bool) {
	var words []string
	for _, p := range a.ListPolicies() {
		if keep == nil || keep(p) {
			words = append(words, cobra.CompletionWithDesc(p.Name, p.Summary))
		}
	}
	CompleteWords(command, flag, words...)
}

// IsOrder is a test for CompletePolicies.
func IsOrder(p ListedPolicy) bool { return p.Order }
