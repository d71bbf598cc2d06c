package request

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sheaf/client"
)

// This file turns -l, -q and -pe into what a job asks of Sheaf.

// softGrace is the time between a job's s_rt and its end, which is Grid Engine's usual notify time.
const softGrace = 60

// needs is that, and what its starter must know of it.
type needs struct {
	client.JobSpec
	// numbers has the values of the resources that are numbers, but for those that are unlimited.
	numbers map[string]int64
	// gridWide has those of its Resources that no worker holds.
	gridWide map[string]bool
}

func (n *needs) slots() int64 { return int64(n.CPUs * max(n.Nodes, 1)) }

func (r *Request) needs(g *Grid) (*needs, error) {
	n := &needs{JobSpec: client.JobSpec{Require: []string{`os != "windows"`}}, numbers: map[string]int64{}, gridWide: map[string]bool{}}
	if err := cmp.Or(n.wish(g, &r.Hard, true), n.wish(g, &r.Soft, false)); err != nil {
		return nil, err
	}
	for _, c := range Complexes {
		if c.Reserves {
			n.Memory = max(n.Memory, n.numbers[c.Name])
		}
	}
	n.SoftMemory, n.GPUs, n.TimeLimit = n.Memory > 0, float64(n.numbers["gpu"]), client.Seconds(n.numbers["h_rt"])
	if n.Signals.Stop = "KILL"; r.Notify {
		n.Signals.Stop, n.Signals.Suspend = "USR2", "USR1"
	}
	if soft := client.Seconds(n.numbers["s_rt"]); soft > 0 && (soft < n.TimeLimit || n.TimeLimit == 0) {
		n.Signals.Warn, n.Signals.WarnAfter, n.TimeLimit = "USR1", soft, min(soft+softGrace, cmp.Or(n.TimeLimit, soft+softGrace))
	}
	return n, n.divide(g, r)
}

// wish takes hard wishes, or soft ones. Of those only conditions on a worker count.
func (n *needs) wish(g *Grid, w *Wishes, hard bool) error {
	if len(w.Resources) > maxResources {
		return Rejected("a job can ask for %d resources", maxResources)
	}
	conditions, queues := &n.Prefer, w.Queues
	if hard {
		conditions = &n.Require
	}
	for _, resource := range w.Resources {
		if resource.Name == "qname" {
			queues = append(slices.Clip(queues), resource.Value)
			continue
		}
		condition, err := n.take(g, resource, hard)
		if err != nil {
			return err
		} else if condition != "" {
			*conditions = append(*conditions, condition)
		}
	}
	names, hosts, err := queuesOf(g, queues)
	if hosts != "" {
		*conditions = append(*conditions, hosts)
	}
	if hard {
		n.Queues = names
	}
	return err
}

// take notes a resource, or returns the condition on a worker that it is.
func (n *needs) take(g *Grid, r Resource, hard bool) (string, error) {
	switch r.Complex().Type {
	case Host:
		return hostCondition(g, r.Value)
	case Text:
		return archCondition(r.Value), nil
	case "":
		return n.takeOwn(g, r, hard)
	}
	number, err := r.Number()
	switch {
	case err != nil || number == unlimited:
		return "", err
	case r.Name == "mem_total":
		return fmt.Sprint("memory >= ", number), nil
	case r.Name == "num_proc":
		return fmt.Sprint("cores == ", number), nil
	case hard:
		n.numbers[r.Name] = number
	}
	return "", nil
}

// takeOwn is take for a grid's countable resources, and for its workers' labels.
func (n *needs) takeOwn(g *Grid, r Resource, hard bool) (string, error) {
	counted, err := g.Resources()
	if err != nil {
		return "", err
	} else if i := slices.IndexFunc(counted, func(c client.Resource) bool { return c.Name == r.Name }); i >= 0 {
		n.gridWide[r.Name] = counted[i].GridWide
		count, err := r.Number()
		if hard && count > 0 {
			if n.Resources == nil {
				n.Resources = map[string]int{}
			}
			n.Resources[r.Name] = int(count)
		}
		return "", err
	}
	workers, err := g.Workers()
	if err != nil {
		return "", err
	} else if !slices.ContainsFunc(workers, func(w client.Worker) bool { _, has := w.Labels[r.Name]; return has }) {
		return "", Rejected("unknown resource %q", r.Name)
	}
	return condition(r.Value, func(glob string) string {
		return fmt.Sprintf("labels[%q] matches %q", r.Name, "^"+expression(glob)+"$")
	})
}

func quotedList(words []string) string {
	for i, word := range words {
		words[i] = strconv.Quote(word)
	}
	return "[" + strings.Join(words, ", ") + "]"
}

func archCondition(pattern string) string {
	var platforms []string
	for _, a := range architectures {
		if slices.ContainsFunc(a.names, Matcher(pattern)) {
			platforms = append(platforms, a.platform)
		}
	}
	return `os + "/" + arch in ` + quotedList(platforms)
}

// hostCondition knows a worker by its name, and by its machine's with or without the domain. A host group
// is the workers that are now in the group of that name.
func hostCondition(g *Grid, pattern string) (string, error) {
	var workers []client.Worker
	if strings.Contains(pattern, "@") {
		var err error
		if workers, err = g.Workers(); err != nil {
			return "", err
		}
	}
	return condition(pattern, func(glob string) string {
		group, grouped := strings.CutPrefix(glob, "@")
		if !grouped {
			return fmt.Sprintf(`name + " " + hostname matches %q`, `(?i)(^| )`+strings.ReplaceAll(expression(glob), ".*", `\S*`)+`($|[ .])`)
		} else if group == "allhosts" {
			return "true"
		}
		var members []string
		for _, w := range workers {
			if slices.ContainsFunc(w.Groups, Matcher(group)) {
				members = append(members, w.Name)
			}
		}
		return "name in " + quotedList(members)
	})
}

// queuesOf finds the queues that a list of QUEUE[@HOST] names, and the condition for its hosts. Names that
// the grid does not have mean nothing, since many clients have theirs written in.
func queuesOf(g *Grid, list []string) (names []string, hosts string, err error) {
	if len(list) == 0 {
		return nil, "", nil
	}
	queues, err := g.Queues()
	if err != nil {
		return nil, "", err
	}
	var patterns []string
	for _, entry := range list {
		pattern, host, _ := strings.Cut(entry, "@")
		matches, named := QueueMatcher(cmp.Or(pattern, "*")), pattern != "" && !strings.ContainsAny(pattern, "*?![")
		for _, q := range queues {
			if matches(q.Name) && (named || !q.OnRequest) {
				names = append(names, q.Name)
			}
		}
		if host != "" {
			patterns = append(patterns, "("+host+")")
		}
	}
	if len(patterns) == len(list) {
		hosts, err = hostCondition(g, strings.Join(patterns, "|"))
	}
	return names, hosts, err
}

// limits is the shell's commands that enforce the limits of each process.
func (n *needs) limits() string {
	var commands []string
	for _, c := range Complexes {
		if number, given := n.numbers[c.Name]; given && c.limit != "" {
			if number = (number + c.unit - 1) / c.unit; c.perSlot {
				number = saturate(float64(number) * float64(n.CPUs))
			}
			commands = append(commands, fmt.Sprint("ulimit ", c.limit, " ", number))
		}
	}
	return strings.Join(commands, "; ")
}
