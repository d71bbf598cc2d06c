package config

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/match"
	"sheaf/policy"
)

// facts are the names that a trigger can use.
type facts struct {
	Tasks         int     `expr:"tasks"`
	Backlog       int     `expr:"backlog"`
	Workers       int     `expr:"workers"`
	Slots         int     `expr:"slots"`
	Load          float64 `expr:"load"`
	TaskTime      float64 `expr:"task_time"`
	Heterogeneity float64 `expr:"heterogeneity"`
	Spread        float64 `expr:"spread"`
	Forecast      float64 `expr:"forecast"`
	Risk          float64 `expr:"risk"`
	Fetch         float64 `expr:"fetch"`
	Sized         bool    `expr:"sized"`
	Graph         bool    `expr:"graph"`
	Category      string  `expr:"category"`
	User          string  `expr:"user"`
	Priority      int     `expr:"priority"`
	CPUs          int     `expr:"cpus"`
	GPUs          int     `expr:"gpus"`
}

const names = "tasks, backlog, workers, slots, load, task_time, heterogeneity, spread, forecast, risk, fetch, sized, graph, category, user, priority, cpus and gpus"

func factsOf(s *policy.Situation) *facts {
	return &facts{
		s.Tasks, s.Backlog, s.Pool.Workers, s.Pool.Slots, s.Load, s.TaskTime, s.Heterogeneity, s.Spread, s.Forecast, s.Risk, s.Fetch,
		s.Job.Sized, s.Graph, s.Job.Category.String(), s.Job.User, s.Job.Priority, s.Job.Needs.CPUs, s.Job.Needs.GPUs,
	}
}

// trigger puts a policy in force when one condition holds, and keeps it there while either does.
type trigger struct {
	when, while *match.Expression[facts]
	use, reason string
}

// inForce reports whether a policy is the one that the trigger uses, or one that this hands jobs to.
func (t trigger) inForce(current string) bool {
	return current == t.use || t.use == "reflective" && (current == "system" || current == "application")
}

func (r *reader) condition(n *yaml.Node, what string) *match.Expression[facts] {
	condition, err := match.NewExpression[facts](r.text(n, what))
	if err != nil {
		r.fail(n, "the condition '%s' is wrong: %v; it can compare %s", oneLine(n.Value), err, names)
	}
	return condition
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// triggers chooses by the first that fires.
type triggers struct {
	list      []trigger
	otherwise policy.Trigger
}

func (all triggers) Choose(s policy.Situation) (string, string) {
	f := factsOf(&s)
	for _, t := range all.list {
		if t.when.Holds(f) || t.inForce(s.Current) && t.while.Holds(f) {
			return t.use, t.reason
		}
	}
	return all.otherwise.Choose(s)
}
