package server

import (
	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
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
			return refusal.New(client.CodeInvalid, "why explains a job or one task, and %s is %d tasks", index, tasks.GetCardinality())
		}
		explain = func() (*core.Explanation, error) { return c.core.WhyTask(id, tasks.Minimum()) }
	}
	var e *core.Explanation
	if err := c.read(func() (err error) { e, err = explain(); return err }); err != nil {
		return err
	}
	return c.reply(present.Explanation(e))
}
