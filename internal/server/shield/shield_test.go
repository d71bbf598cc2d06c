package shield

import (
	"testing"

	"sheaf/policy"
)

func kinds(p policy.Policy) (is [7]bool) {
	_, is[0] = p.Placement.(policy.Picker)
	_, is[1] = p.Planner.(policy.Searcher)
	_, is[2] = p.Planner.(policy.GraphPlanner)
	is[3], is[4], is[5], is[6] = p.Placement != nil, p.Planner != nil, p.Trigger != nil, p.Replication != nil
	return is
}

// everything is every kind of planner.
type everything struct {
	policy.Searcher
	graphs
}

func TestWrappedPoliciesKeepTheirKinds(t *testing.T) {
	for _, p := range append(policy.Builtin(), policy.Policy{Name: "everything", Planner: everything{}}) {
		if got, want := kinds(New(nil).Wrap(p)), kinds(p); got != want {
			t.Errorf("%s is %v, and was %v", p.Name, got, want)
		}
	}
}
