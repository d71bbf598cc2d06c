package scenario

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/config"
	"sheaf/internal/lab/model"
	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file reads what bears on sharing a grid: its configuration, and what jobs ask of that.

// readConfig reads the configuration that a value holds or names, if it is given.
func readConfig(v value) *config.Config {
	if !v.given() || v.l.err != nil {
		return nil
	}
	policies := v.l.policies
	if policies == nil {
		policies = policy.Builtin()
	}
	var c *config.Config
	switch {
	case v.is(yaml.MappingNode):
		c, v.l.err = config.FromTree(v.l.path, v.node, policies)
	case v.scalar():
		c, _ = trace(v, func(path string) (*config.Config, error) { return config.Load(path, policies) })
	default:
		v.must("the name of a server's configuration file, or the keys of one")
	}
	return c
}

// orders reports whether a policy group of the case being read has a reaction.
func (l *loader) orders(reaction model.Reaction) bool {
	return l.layout != nil && slices.ContainsFunc(l.layout.PolicyGroups, func(g layout.PolicyGroup) bool {
		return g.Stance.Reaction == string(reaction)
	})
}

// sharing is who submits a group's jobs, and what they ask for beyond CPUs and memory.
type sharing struct {
	user            string
	queues          []string
	resources       map[string]int
	deadline, nodes distribution
}

func readSharing(v value, g *jobs) sharing {
	s := sharing{
		user: v.get("user").name(), resources: readResources(v.get("resources"), 1),
		deadline: v.get("deadline").distribution(period), nodes: v.get("nodes").distribution(wholes(1, spec.MaxNodes)),
	}
	if queue := v.get("queue"); queue.scalar() {
		s.queues = []string{queue.name()}
	} else {
		for _, item := range queue.list("an item of queue") {
			s.queues = append(s.queues, item.name())
		}
	}
	if s.nodes.given() {
		v.refuse("does not go with nodes: a task on several workers cannot be saved", "snapshot")
	}
	if g.graph != nil && g.graph.Times != nil {
		v.refuse("does not go with times, which are those of one worker", "nodes")
	}
	return s
}

// draws returns a function that sets up each of the group's jobs in turn.
func (s *sharing) draws(from source) func(*model.Job) {
	deadline, nodes := s.deadline.draws(from, "deadline"), s.nodes.draws(from, "nodes")
	return func(job *model.Job) {
		if s.user != "" {
			job.User, job.Logged = s.user, false
		}
		job.Queues, job.Resources, job.Deadline, job.Nodes = s.queues, s.resources, deadline(), int(nodes())
	}
}

// name reads that of a user or a queue.
func (v value) name() string {
	if v.given() && (!v.scalar() || !spec.IsPlainName(v.node.Value)) {
		v.must("one name, of up to 64 letters, digits, dots, dashes and underscores")
	}
	return v.text()
}

func readResources(v value, least int) (all map[string]int) {
	for _, entry := range v.entries() {
		if err := spec.CheckResource(entry.key, 0); err != nil {
			entry.fail("%w", err)
		}
		if all == nil {
			all = map[string]int{}
		}
		all[entry.key] = entry.whole(least, spec.MaxCount)
	}
	return all
}

// readOwnResources reads those of each of a group's workers.
func readOwnResources(v value) map[string]int {
	if v.l.layout != nil {
		for _, entry := range v.entries() {
			if _, shared := v.l.layout.Resources[entry.key]; shared {
				entry.fail("%s is a resource of the whole grid in the configuration, so workers cannot have it too", entry.key)
			}
		}
	}
	return readResources(v, 0)
}
