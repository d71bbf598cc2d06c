package server

import (
	"cmp"
	"math"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/layout"
)

// This file shows how the grid is divided.

func (c *call) listQueues() error {
	var queues []client.Queue
	err := c.read(func() error {
		for _, q := range c.core.Queues() {
			queues = append(queues, client.Queue{
				Name: q.Name, Sequence: q.Sequence, Open: q.Admits(c.grant.Name), OnRequest: q.OnRequest, Allow: q.Allow, Deny: q.Deny,
				Workers: append([]string{}, q.Workers...), Slots: q.CPUs, SlotsUsed: q.Used, Waiting: q.Waiting,
				TimeLimit: seconds(q.TimeLimit), MaxCPUs: q.MaxCPUs, MaxCPUsPerUser: q.MaxCPUsPerUser,
			})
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
	rules := c.scheduler()
	answer := client.Shares{Order: rules.OrderName, HalfLife: seconds(cmp.Or(rules.Layout.HalfLife, layout.DefaultHalfLife)), Users: []client.Share{}}
	for _, v := range views {
		if v.Jobs > 0 || v.Held > 0 || v.Used >= 0.5 {
			answer.Users = append(answer.Users, client.Share{
				User: v.User, Shares: v.Shares, Due: math.Round(v.Due*100) / 100, Held: v.Held, Jobs: v.Jobs, Waiting: v.Waiting, Used: client.Seconds(math.Round(v.Used)),
			})
		}
	}
	return c.reply(answer)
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
