package server

import (
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/server/present"
)

// This file shows how the grid is divided.

func (c *call) listQueues() error {
	var queues []client.Queue
	err := c.read(func() error {
		for _, q := range c.core.Queues() {
			queues = append(queues, present.Queue(q, c.grant.Name))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return replyLines(c, queues)
}

func (c *call) listResources() error {
	var views []core.ResourceView
	if err := c.read(func() error { views = c.core.Resources(); return nil }); err != nil {
		return err
	}
	resources := make([]client.Resource, len(views))
	for i, v := range views {
		resources[i] = client.Resource{Name: v.Name, GridWide: v.Shared, Count: v.Count, Used: v.Used}
	}
	return replyLines(c, resources)
}

func (c *call) showShares() error {
	var views []core.ShareView
	if err := c.read(func() error { views = c.core.Shares(); return nil }); err != nil {
		return err
	}
	return c.reply(present.Shares(views, c.scheduler()))
}

func (c *call) showConfig() error {
	r := c.rules.Load()
	answer := client.Config{File: r.setup.File, Text: client.Text(r.setup.Text), Since: r.since.UTC().Truncate(time.Microsecond), Order: r.OrderName}
	if r.fault != nil {
		answer.Error = r.fault.Error()
	} else if m := c.server.member.Load(); m != nil {
		answer.Error = m.configFault()
	}
	return c.reply(answer)
}
