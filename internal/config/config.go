// Package config reads the administrator's configuration file: the job order, groups, queues and users,
// and the tuning of the policies.
package config

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/codec"
	"sheaf/internal/layout"
	"sheaf/internal/tuning"
	"sheaf/internal/yamltree"
	"sheaf/policy"
)

const (
	version     = 1
	maxBytes    = 1 << 20
	maxTriggers = 100
	maxWeight   = 1e6
)

var format = yamltree.Format{MaxBytes: maxBytes, MaxValues: 200_000, Holds: "one configuration"}

// Config is what a file says.
type Config struct {
	// Policies are those that it was read with, as it changes them.
	Policies []policy.Policy
	// Order is empty if it names none.
	Order  string
	Layout *layout.Layout
}

// Load reads the file at a path. With no path, it gives the configuration of an empty file.
func Load(path string, policies []policy.Policy) (*Config, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, policies)
}

// Read returns as much of a file as Parse needs.
func Read(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, 2*maxBytes+4)) // which allows for UTF-16
}

// Parse reads a file's content. Its errors begin with the file's name.
func Parse(name string, data []byte, policies []policy.Policy) (*Config, error) {
	root, err := format.Parse(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return FromTree(name, root, policies)
}

// FromTree reads a configuration that is a part of the named file. The root is from [yamltree], or nil.
func FromTree(name string, root *yaml.Node, policies []policy.Policy) (*Config, error) {
	r := &reader{Config: Config{Policies: slices.Clone(policies), Layout: &layout.Layout{}}}
	if root != nil {
		r.file(root)
	}
	if r.err != nil {
		return nil, fmt.Errorf("%s: %w", name, r.err)
	}
	return &r.Config, nil
}

func (r *reader) file(root *yaml.Node) {
	for key, value := range r.entries(root, "the file") {
		if key.Value == "version" && r.err == nil {
			r.err = codec.CheckVersion("it", r.whole(value, "version", 1, math.MaxInt32), version)
		}
	}
	l := r.Layout
	// In this order, each refers only to what is known by then.
	r.fields(root, "the file",
		field{"version", func(*yaml.Node) {}},
		field{"order", r.order},
		field{"half-life", func(n *yaml.Node) { l.HalfLife = r.duration(n, "half-life") }},
		field{"resources", func(n *yaml.Node) { l.Resources = r.resources(n) }},
		field{"groups", r.groups},
		field{"policy-groups", r.policyGroups},
		field{"teams", r.readTeams},
		field{"queues", r.queues},
		field{"everyone", func(n *yaml.Node) { l.Others = r.user(n, "everyone") }},
		field{"users", r.users},
		field{"gridengine", r.gridEngine},
		field{"techila", r.techila},
		field{"reflective", r.reflective},
		field{"triggers", r.triggers},
	)
}

// policy is nil for an unknown name.
func (r *reader) policy(name string) *policy.Policy {
	if i := slices.IndexFunc(r.Policies, func(p policy.Policy) bool { return p.Name == name }); i >= 0 {
		return &r.Policies[i]
	}
	return nil
}

func (r *reader) order(n *yaml.Node) {
	var orders []string
	for _, p := range r.Policies {
		if p.Order != nil {
			orders = append(orders, p.Name)
		}
	}
	r.Order = r.oneOf(n, "order", orders)
}

func (r *reader) weight(name string, to *float64) field {
	return field{name, func(n *yaml.Node) { *to = r.number(n, name, 0, maxWeight) }}
}

func (r *reader) positive(name string, to *float64) field {
	return field{name, func(n *yaml.Node) {
		if *to = r.number(n, name, math.Inf(-1), maxWeight); *to <= 0 {
			r.fail(n, "%s must be more than 0", name)
		}
	}}
}

func (r *reader) gridEngine(n *yaml.Node) {
	g := tuning.DefaultGridEngine()
	r.fields(n, "gridengine", r.weight("urgency", &g.Urgency), r.weight("tickets", &g.Tickets), r.weight("priority", &g.Priority),
		r.weight("waiting", &g.Waiting), r.weight("deadline", &g.Deadline))
	p := r.policy("gridengine")
	p.Order = tuning.Apply(p.Order, g)
}

func (r *reader) techila(n *yaml.Node) {
	t := tuning.DefaultTechila()
	r.fields(n, "techila", r.weight("user-priority", &t.UserPriority), r.weight("job-priority", &t.JobPriority), r.weight("age", &t.Age),
		r.weight("cpu-time", &t.CPUTime), r.weight("running", &t.Running), r.weight("submission", &t.Submission))
	p := r.policy("techila")
	p.Order = tuning.Apply(p.Order, t)
}

func (r *reader) reflective(n *yaml.Node) {
	var t tuning.Reflective
	r.fields(n, "reflective", r.positive("balance", &t.Balance), r.positive("max-match", &t.MaxMatch),
		field{"queue-room", func(n *yaml.Node) { t.QueueRoom = r.whole(n, "queue-room", 1, 1000) }})
	for _, name := range []string{"reflective", "system", "application"} {
		p := r.policy(name)
		p.Trigger, p.Planner = tuning.Apply(p.Trigger, t), tuning.Apply(p.Planner, t)
	}
}

func (r *reader) triggers(list *yaml.Node) {
	if list.Kind != yaml.SequenceNode {
		r.fail(list, "triggers is a list, and each one begins with a dash")
	} else if len(list.Content) > maxTriggers {
		r.fail(list, "there are more than the limit of %d triggers", maxTriggers)
	}
	usual := r.policy(policy.Default)
	all := triggers{otherwise: usual.Trigger}
	for i, n := range list.Content {
		var t trigger
		r.fields(n, "a trigger",
			field{"when", func(n *yaml.Node) {
				t.when, t.reason = r.condition(n, "when"), fmt.Sprintf("the grid's trigger '%s' holds", oneLine(n.Value))
			}},
			field{"while", func(n *yaml.Node) { t.while = r.condition(n, "while") }},
			field{"use", func(n *yaml.Node) {
				if t.use = r.text(n, "use"); r.policy(t.use) == nil || r.policy(t.use).GridOnly || t.use == policy.Default {
					r.fail(n, "a trigger cannot use %q: it can use any policy from `sheaf policies` but %s and the orders", t.use, policy.Default)
				}
			}},
			field{"because", func(n *yaml.Node) { t.reason = oneLine(r.text(n, "because")) }},
		)
		if all.list = append(all.list, t); t.when == nil || t.use == "" {
			r.fail(n, "trigger %d needs both when and use", i+1)
		}
	}
	usual.Trigger = all
}
