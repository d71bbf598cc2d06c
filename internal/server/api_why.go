package server

import (
	"sheaf/client"
	"sheaf/internal/core"
)

func (c *call) why() error {
	id, job, err := c.job()
	if err != nil {
		return err
	}
	explain := func() (*core.Explanation, error) { return c.core.Why(id) }
	if index := c.r.URL.Query().Get("task"); index != "" {
		tasks, err := selectTasks(job, index)
		if err != nil {
			return err
		} else if tasks.GetCardinality() != 1 {
			return refuse(client.CodeInvalid, "why explains a job or one task, and %s is %d tasks", index, tasks.GetCardinality())
		}
		explain = func() (*core.Explanation, error) { return c.core.WhyTask(id, tasks.Minimum()) }
	}
	var e *core.Explanation
	if err := c.read(func() (err error) { e, err = explain(); return err }); err != nil {
		return err
	}
	answer := client.Explanation{State: client.State(e.Status), Summary: e.Summary, Details: e.Details, Remedies: e.Remedies, Workers: e.Workers, Fit: e.Fit}
	for _, x := range e.RuledOut {
		answer.RuledOut = append(answer.RuledOut, client.Exclusion(x))
	}
	for _, r := range e.Ahead {
		answer.Ahead = append(answer.Ahead, client.Rival{Job: r.Job, User: r.User, Waiting: r.Waiting})
	}
	return c.reply(answer)
}
