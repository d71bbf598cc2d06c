package scenario

import (
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v3"
)

const maxCases = 1000

// caseKeys are the keys of a scenario that a case may replace.
var caseKeys = []string{"policy", "order", "replicate", "config", "start", "latency", "interval", "network", "inputs", "pool", "jobs"}

// readCases returns the scenario's cases, or the scenario itself if it lists none.
func readCases(root value, given *replacements) (cases []*Case) {
	listed := root.get("cases").list("a case")
	if listed == nil {
		return []*Case{readCase(root, given)}
	} else if len(listed) > maxCases {
		root.get("cases").fail("there are more than the limit of %d cases", maxCases)
	}
	for _, v := range listed {
		v.allow(append([]string{"name"}, caseKeys...)...)
		name := v.need("name").text()
		if name == "" || slices.ContainsFunc(cases, func(c *Case) bool { return c.Name == name }) {
			v.fail("each case needs a name of its own, and this one has %q", name)
		}
		if given.pools != nil && v.get("pool").given() {
			v.l.warn(v.l.path + ": its pool is replaced, so the changes that cases make to it have no effect")
		}
		if given.jobs != nil && v.get("jobs").given() {
			v.l.warn(v.l.path + ": its jobs are replaced, so the changes that cases make to them have no effect")
		}
		if v.l.err != nil {
			break
		}
		c := readCase(value{v.l, root.key, variant(root, v)}, given)
		c.Name = name
		cases = append(cases, c)
	}
	return cases
}

// variant is the scenario with a case's changes.
func variant(root, change value) *yaml.Node {
	patch := *change.node
	patch.Content = slices.Clone(patch.Content)
	for i, entry := range change.entries() {
		if (entry.key == "pool" || entry.key == "jobs") && entry.is(yaml.MappingNode) {
			patch.Content[2*i+1] = patchedGroups(root.get(entry.key), entry)
		}
	}
	return patched(root.node, &patch)
}

// patchedGroups is a list of groups with changes, which are keyed by the groups' names.
func patchedGroups(list, changes value) *yaml.Node {
	all, names := groups(list)
	out := &yaml.Node{Kind: yaml.SequenceNode, Line: changes.node.Line}
	for _, change := range changes.entries() {
		if len(names) == 0 {
			change.fail("the scenario has no %s to change: give the case a list of groups", list.key)
		} else if !slices.Contains(names, change.key) {
			change.fail("%s has no group named %q, only %s", list.key, change.key, english.WordSeries(names, "and"))
		}
	}
	for i, group := range all {
		// The name is written out, since that of an unnamed group would change with its place.
		node := patched(group.node, &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
			{Kind: yaml.ScalarNode, Value: "name"}, {Kind: yaml.ScalarNode, Value: names[i]},
		}})
		if change := changes.get(names[i]); !change.given() {
			out.Content = append(out.Content, node)
		} else if !isNull(change.node) {
			out.Content = append(out.Content, patched(node, change.node))
		}
	}
	return out
}

// groups returns the items of pool or jobs, and their names.
func groups(list value) (all []value, names []string) {
	each, stem := "a group of jobs", "job"
	if list.key == "pool" {
		each, stem = "a group of workers", "worker"
	}
	all = list.list(each)
	lines := map[string]int{}
	for i, group := range all {
		if !group.is(yaml.MappingNode) {
			group.must("keys with values")
		}
		name := group.get("name").text()
		if name == "" {
			if name = stem; i > 0 {
				name += strconv.Itoa(i + 1)
			}
		}
		if first, twice := lines[name]; twice {
			group.fail("the group on line %d is also named %q", first, name)
		}
		lines[name], names = group.node.Line, append(names, name)
	}
	return all, names
}

// readCase reads what makes a world. It does not look at a part that is replaced, whose files
// need not exist.
func readCase(v value, given *replacements) *Case {
	v.l.random = false
	c := &Case{Policy: v.get("policy").text(), Order: v.get("order").text()}
	if c.Config = given.config; c.Config == nil {
		c.Config = readConfig(v.get("config"))
	} else if v.get("config").given() {
		v.l.warn(v.l.path + ": --config replaces its config")
	}
	v.l.layout = nil
	if c.Config != nil {
		v.l.layout = c.Config.Layout
	}
	if replicate := v.get("replicate"); replicate.on() {
		c.Replicate = "on"
	} else if replicate.given() {
		c.Replicate = "off"
	}
	c.base.Start, c.base.Latency = v.get("start").in(seconds), v.get("latency").in(seconds)
	if c.base.Interval = v.get("interval").in(seconds); c.base.Interval > 0 && c.base.Interval < minStretch {
		v.get("interval").must("0, or at least 1ms")
	}
	network := v.get("network")
	network.allow("server", "link", "peers", "push")
	c.base.Network.Server, c.base.Network.Link = network.get("server").in(rate), network.get("link").in(rate)
	c.base.Network.Push = network.get("push").on()
	c.base.Network.NoPeers = network.get("peers").off()
	inputs := readInputs(v.get("inputs"))
	if given.pools == nil {
		all, names := groups(v.get("pool"))
		for i, group := range all {
			c.pool = append(c.pool, readWorkers(group, names[i], inputs))
		}
		v.usedIf("start", c.timed() || c.base.Start == 0, "the pool changes with time")
	}
	if given.jobs == nil {
		all, names := groups(v.get("jobs"))
		for i, group := range all {
			c.jobs = append(c.jobs, readJobs(group, names[i], inputs))
		}
		inputs.checkUse(v, c)
		network.usedIf("push", slices.ContainsFunc(c.jobs, (*jobs).linked), "a job's tasks wait for each other")
	}
	c.random = v.l.random
	return c
}
