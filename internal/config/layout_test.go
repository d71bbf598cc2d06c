package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sheaf/internal/match"
	"sheaf/internal/tuning"
	"sheaf/internal/wire"
	"sheaf/policy"
)

func TestTheManualsExampleDividesAGrid(t *testing.T) {
	page, err := os.ReadFile("../../docs/sharing.md")
	if err != nil {
		t.Fatal(err)
	}
	var text string
	for _, block := range strings.Split(string(page), "```yaml\n")[1:] {
		block, _, _ = strings.Cut(block, "```")
		text += block
	}
	c, err := Parse("the manual", []byte(strings.ReplaceAll(text, "\n", "\r\n")), policy.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	l := c.Layout
	for name, want := range map[string]string{
		"node7": "[cluster all] [main spare] map[fpga:1] {}", "pc": "[classroom all] [spare] map[fpga:1] {suspend}", "laptop": "[] [] map[fpga:1] {}",
	} {
		labels := map[string]string{"room": map[string]string{"pc": "b2"}[name]}
		seat := l.Seat(match.FactsOf(name, &wire.Machine{Labels: labels}, wire.Vitals{}), map[string]int{"fpga": 1})
		var queues []string
		for _, q := range seat.Queues {
			queues = append(queues, q.Name)
		}
		if got := fmt.Sprintf("%v %v %v {%s}", seat.Groups, queues, seat.Resources, seat.Stance.Reaction); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if ann, cy := l.User("ann"), l.User("cy"); ann.Shares != 2 || cy.Shares != 1 || *ann.MaxPriority != 100 || *cy.MaxPriority != 100 {
		t.Errorf("ann is %+v, and cy %+v", ann, cy)
	}
	if main := l.Queues[0]; !main.Admits("bob") || main.Admits("cy") || main.Admits("physics") || l.HalfLife != 24*time.Hour {
		t.Errorf("the first queue is %+v", main)
	}
	for _, p := range c.Policies {
		if p.Name == "gridengine" && p.Order != tuning.Apply(p.Order, tuning.DefaultGridEngine()) || p.Name == "techila" && p.Order != tuning.Apply(p.Order, tuning.DefaultTechila()) {
			t.Errorf("the manual has other defaults for %s", p.Name)
		}
	}
}

func TestLayoutErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"order: fairshare": `line 1: order is "fairshare", and must be one of`,
		"groups:\n  a: {groups: [b]}\n  b: {groups: [a]}":                 "line 3: groups contain each other in a cycle: a contains b contains a",
		"groups:\n  a: {groups: [c]}":                                     "line 2: there is no group named c",
		"groups:\n  a:":                                                   "line 2: the group a needs workers",
		"groups:\n  a: {workers: 'n[1'}":                                  "line 2: \"n[1\" is neither",
		"groups:\n  a: {rule: core > 2}":                                  "line 2: the condition 'core > 2' is wrong",
		"groups:\n  - a":                                                  "line 2: groups needs keys with values",
		"groups:\n  a: {workers: x}\n  a: {workers: y}":                   "line 3: a was already given on line 2",
		"resources: {x: 1}\ngroups: {a: {workers: w, resources: {x: 1}}}": "line 2: x is a resource of the whole grid",
		"resources: {gpus: 1}":                                            "line 1: gpus is no countable resource",
		"resources: {x: -1}":                                              "line 1: x must be a whole number",
		"queues:\n  q:\n    allow: ann, bob":                              "line 3: \"ann, bob\" is no name",
		"queues:\n  q:\n    allow:":                                       "line 3: allow is empty",
		"queues:\n  q:\n    max_cpus: 4":                                  "line 3: the key max_cpus is unknown here (a queue has: ",
		"queues:\n  q: {time-limit: soon}":                                "line 2: time-limit must be a positive duration",
		"queues:\n  q: {on-request: maybe}":                               "line 2: on-request must be true or false",
		"queues:\n  a b: {}":                                              "line 2: \"a b\" cannot be the name of a queue",
		"policy-groups:\n  p: {workers: w, on-owner: kill}":               "line 2: on-owner is \"kill\"",
		"policy-groups:\n  p: {workers: w, suspend-for: 1m}":              "line 2: suspend-for needs on-owner: suspend",
		"teams: {a: [x], b: [a]}":                                         "line 1: a is a team",
		"teams: {a: [x]}\nusers: {a: {shares: 2}}":                        "line 2: a is a team",
		"users:\n  ann: {shares: 0}":                                      "line 2: shares must be more than 0",
		"users:\n  ann: {groups: {x: 1}}":                                 "line 2: there is no group named x",
		"techila: {age: -1}":                                              "line 1: age must be from 0",
	} {
		if _, err := Parse("f", []byte(text), policy.Builtin()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got the error %v, want %q", text, err, want)
		}
	}
}
