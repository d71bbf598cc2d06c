package config

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/match"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

const everyKey = `version: 1
order: techila
half-life: 2d
resources: {solver: 6}
groups:
  all: {groups: [nodes], rule: cpus > 1}
  nodes: {workers: "n*", resources: {disk: 1}}
policy-groups: {polite: {groups: all, on-owner: suspend, suspend-for: 15m}}
teams: {lab: [ann, bob]}
queues:
  short: {groups: nodes, sequence: 1, allow: lab, deny: [bob], time-limit: 1h, max-cpus: 4, on-request: no}
everyone: {max-cpus: 8}
users: {ann: {shares: 2, priority: 1, max-priority: 5, groups: {all: 1}}}
gridengine: {urgency: 1}
techila: {age: 2}
`

var (
	configWords = append([]string{"groups: ", "workers: ", "rule: ", "queues: ", "users: ", "triggers: ", "when: ", "use: ", "nodes", "all", "lab", ".inf", "-1", "0"}, fuzztest.YAML...)
	placed      = regexp.MustCompile(`^grid.yaml: (line [1-9]\d*: |it )`)
)

// FuzzConfig uses each configuration that is taken, as a server would.
func FuzzConfig(f *testing.F) {
	for _, seed := range []string{sample, everyKey, "groups: !!null [a]"} {
		f.Add(seed)
	}
	facts := match.FactsOf("n1", &wire.Machine{}, wire.Vitals{})
	f.Fuzz(func(t *testing.T, text string) {
		c, ok := fuzztest.Parse(t, fuzztest.Words(text, configWords), func(text string) (*Config, error) {
			c, err := Parse("grid.yaml", []byte(text), policy.Builtin())
			if err != nil && !placed.MatchString(err.Error()) {
				t.Fatalf("the error names no line: %v", err)
			}
			return c, err
		})
		if !ok {
			return
		}
		var earlier []string
		for _, g := range c.Layout.Groups {
			if slices.ContainsFunc(g.Groups, func(inner string) bool { return !slices.Contains(earlier, inner) }) || slices.Contains(earlier, g.Name) {
				t.Fatalf("after %q comes %+v", earlier, g)
			}
			earlier = append(earlier, g.Name)
		}
		c.Layout.Seat(facts, nil)
		_, err := c.Layout.Admit(&spec.Job{Owner: "ann", Run: spec.Run{Needs: policy.Resources{CPUs: 2}}})
		if fuzztest.Refused(t, text, err); !(c.Layout.User("ann").Shares > 0) {
			t.Fatalf("a user is %+v", c.Layout.User("ann"))
		}
		chosen, _, _ := strings.Cut(choose(c.Policies, policy.Default, policy.Situation{Load: 20}), ":")
		if !slices.ContainsFunc(c.Policies, func(p policy.Policy) bool { return p.Name == chosen }) {
			t.Fatalf("the triggers choose %q", chosen)
		}
	})
}
