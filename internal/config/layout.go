package config

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/layout"
	"sheaf/internal/match"
	"sheaf/internal/spec"
)

// maxParts bounds the groups, the policy groups and the queues, which are gone through at each heartbeat.
const maxParts = 256

func (r *reader) name(key *yaml.Node, what string, before int) string {
	if !spec.IsPlainName(key.Value) {
		r.fail(key, "%q cannot be the name of a %s: use up to 64 letters, digits, dots, dashes and underscores", key.Value, what)
	} else if before == maxParts {
		r.fail(key, "there are more than the limit of %d %ss", maxParts, what)
	}
	return key.Value
}

func (r *reader) resources(n *yaml.Node) map[string]int {
	all := map[string]int{}
	for key, value := range r.entries(n, "resources") {
		all[key.Value] = r.whole(value, key.Value, 0, spec.MaxCount)
		if err := spec.CheckResource(key.Value, 0); err != nil {
			r.fail(key, "%v", err)
		} else if _, shared := r.Layout.Resources[key.Value]; shared {
			r.fail(key, "%s is a resource of the whole grid, so workers cannot have it too", key.Value)
		}
	}
	return all
}

// members are the fields that choose workers. Each group that is named is passed to known.
func (r *reader) members(m *layout.Members, known func(*yaml.Node)) []field {
	return []field{
		{"workers", func(n *yaml.Node) {
			m.Workers = r.list(n, "workers", func(n *yaml.Node) {
				if _, err := path.Match(n.Value, ""); err != nil {
					r.fail(n, "%q is neither a worker's name nor a pattern such as \"node*\"", n.Value)
				}
			})
		}},
		{"rule", func(n *yaml.Node) {
			if conditions, err := match.Compile([]string{r.text(n, "rule")}); err != nil {
				r.fail(n, "%v", err)
			} else {
				m.Rule = &conditions[0]
			}
		}},
		{"groups", func(n *yaml.Node) { m.Groups = r.list(n, "groups", known) }},
	}
}

func (r *reader) knownGroup(n *yaml.Node) {
	if !slices.ContainsFunc(r.Layout.Groups, func(g layout.Group) bool { return g.Name == n.Value }) {
		r.fail(n, "there is no group named %s under groups", n.Value)
	}
}

// groups reads each group after those that it contains.
func (r *reader) groups(n *yaml.Node) {
	bodies, read := map[string]*yaml.Node{}, map[string]bool{}
	for key, value := range r.entries(n, "groups") {
		bodies[r.name(key, "group", len(bodies))] = value
	}
	var around []string
	var visit func(*yaml.Node)
	visit = func(key *yaml.Node) {
		g := layout.Group{Name: key.Value}
		if i := slices.Index(around, g.Name); i >= 0 {
			r.fail(key, "groups contain each other in a cycle: %s", strings.Join(append(around[i:], g.Name), " contains "))
		} else if bodies[g.Name] == nil {
			r.knownGroup(key)
		}
		if r.err != nil || read[g.Name] {
			return
		}
		around = append(around, g.Name)
		r.fields(bodies[g.Name], "a group", append(r.members(&g.Members, visit), field{"resources", func(n *yaml.Node) { g.Resources = r.resources(n) }})...)
		if g.Empty() {
			r.fail(bodies[g.Name], "the group %s needs workers, a rule or groups", g.Name)
		}
		around, read[g.Name], r.Layout.Groups = around[:len(around)-1], true, append(r.Layout.Groups, g)
	}
	for key := range r.entries(n, "groups") {
		visit(key)
	}
}

func (r *reader) policyGroups(n *yaml.Node) {
	for key, value := range r.entries(n, "policy-groups") {
		g := layout.PolicyGroup{Name: r.name(key, "policy group", len(r.Layout.PolicyGroups))}
		r.fields(value, "a policy group", append(r.members(&g.Members, r.knownGroup),
			field{"on-owner", func(n *yaml.Node) {
				g.Stance.Reaction = r.oneOf(n, "on-owner", []string{"migrate", "suspend", "background"})
			}},
			field{"suspend-for", func(n *yaml.Node) {
				if g.Stance.Patience = r.duration(n, "suspend-for"); g.Stance.Reaction != "suspend" {
					r.fail(n, "suspend-for needs on-owner: suspend")
				}
			}})...)
		if g.Empty() || g.Stance.Reaction == "" {
			r.fail(key, "the policy group %s needs on-owner, and workers, a rule or groups", g.Name)
		}
		r.Layout.PolicyGroups = append(r.Layout.PolicyGroups, g)
	}
}

func (r *reader) readTeams(n *yaml.Node) {
	r.teams = map[string][]string{}
	for key, value := range r.entries(n, "teams") {
		r.teams[r.name(key, "team", 0)] = r.list(value, "a team's users", func(*yaml.Node) {})
	}
	for _, value := range r.entries(n, "teams") {
		r.list(value, "a team's users", func(n *yaml.Node) {
			if r.teams[n.Value] != nil {
				r.fail(n, "%s is a team, and a team lists only users", n.Value)
			}
		})
	}
}

// people reads a list of users and teams.
func (r *reader) people(n *yaml.Node, what string) []string {
	users, seen := []string{}, map[string]bool{}
	for _, name := range r.list(n, what, func(*yaml.Node) {}) {
		if r.teams[name] == nil {
			users = append(users, name)
		} else if !seen[name] {
			users, seen[name] = append(users, r.teams[name]...), true
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

func (r *reader) limit(name string, to *int) field {
	return field{name, func(n *yaml.Node) { *to = r.whole(n, name, 1, spec.MaxCount) }}
}

func (r *reader) queues(n *yaml.Node) {
	for key, value := range r.entries(n, "queues") {
		q := &layout.Queue{Name: r.name(key, "queue", len(r.Layout.Queues))}
		for key, value := range r.entries(value, "a queue") {
			if slices.Contains([]string{"allow", "workers", "groups", "rule"}, key.Value) && empty(value) {
				r.fail(key, "%s is empty, which would mean all: leave it out for that, or write [] for none", key.Value)
			}
		}
		r.fields(value, "a queue", append(r.members(&q.Members, r.knownGroup),
			field{"allow", func(n *yaml.Node) { q.Allow = r.people(n, "allow") }},
			field{"deny", func(n *yaml.Node) { q.Deny = r.people(n, "deny") }},
			field{"sequence", func(n *yaml.Node) { q.Sequence = r.whole(n, "sequence", -layout.MaxRank, layout.MaxRank) }},
			field{"on-request", func(n *yaml.Node) { q.OnRequest = r.flag(n, "on-request") }},
			field{"time-limit", func(n *yaml.Node) { q.TimeLimit = r.duration(n, "time-limit") }},
			r.limit("max-cpus", &q.MaxCPUs), r.limit("max-cpus-per-user", &q.MaxCPUsPerUser))...)
		r.Layout.Queues = append(r.Layout.Queues, q)
	}
	slices.SortStableFunc(r.Layout.Queues, func(a, b *layout.Queue) int { return cmp.Compare(a.Sequence, b.Sequence) })
}

func (r *reader) users(n *yaml.Node) {
	r.Layout.Users = map[string]layout.User{}
	for key, value := range r.entries(n, "users") {
		if r.teams[key.Value] != nil {
			r.fail(key, "%s is a team, and users lists single users", key.Value)
		}
		r.Layout.Users[r.name(key, "user", 0)] = r.user(value, "a user")
	}
}

// user reads what differs from everyone's standing.
func (r *reader) user(n *yaml.Node, what string) layout.User {
	u := r.Layout.Others
	priority := func(n *yaml.Node, what string) int { return r.whole(n, what, -spec.MaxPriority, spec.MaxPriority) }
	r.fields(n, what, r.positive("shares", &u.Shares),
		field{"priority", func(n *yaml.Node) { u.Priority = priority(n, "priority") }},
		field{"max-priority", func(n *yaml.Node) { u.MaxPriority = new(r.whole(n, "max-priority", 0, spec.MaxPriority)) }},
		r.limit("max-cpus", &u.MaxCPUs),
		field{"groups", func(n *yaml.Node) {
			u.Groups = map[string]int{}
			for key, value := range r.entries(n, "a user's groups, with their priorities,") {
				r.knownGroup(key)
				u.Groups[key.Value] = r.whole(value, "a group's priority", -layout.MaxRank, layout.MaxRank)
			}
		}})
	return u
}
