package api

import (
	"cmp"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/core"
	"sheaf/internal/forecast"
	"sheaf/internal/refusal"
	"sheaf/internal/server/activity"
	"sheaf/internal/server/present"
)

// This file shows how the grid is divided, and how available and busy its workers are.

func (c *call) listQueues() error {
	var queues []client.Queue
	err := c.Read(func() error {
		for _, q := range c.Core.Queues() {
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
	if err := c.Read(func() error { views = c.Core.Resources(); return nil }); err != nil {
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
	if err := c.Read(func() error { views = c.Core.Shares(); return nil }); err != nil {
		return err
	}
	return c.reply(present.Shares(views, c.Rules().Config))
}

func (c *call) showConfig() error {
	r := c.Rules()
	answer := client.Config{File: r.Setup.File, Text: client.Text(r.Setup.Text), Since: r.Since.UTC().Truncate(time.Microsecond), Order: r.OrderName}
	if r.Fault != nil {
		answer.Error = r.Fault.Error()
	} else {
		answer.Error = c.host.ConfigFault()
	}
	return c.reply(answer)
}

func (c *call) showForecast() error {
	var history forecast.History
	if err := c.Read(func() error { history = c.Core.History(); return nil }); err != nil {
		return err
	}
	return c.reply(present.Forecast(history))
}

func (c *call) showAvailability() error {
	zone, err := c.zone()
	if err != nil {
		return err
	}
	name := c.r.URL.Query().Get("worker")
	var records []core.Attendance
	err = c.Read(func() error {
		records = c.Core.Attendance(name)
		if _, joined := c.Registry.Members[name]; name != "" && !joined && records == nil {
			return refusal.New(client.CodeNotFound, "there is no worker %q; `sheaf worker list` lists them", name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.reply(clientx.Availability{Worker: name, Hours: present.HoursOfWeek(records, zone, time.Now())})
}

const defaultActivity = 10 * time.Minute

func (c *call) showActivity() error {
	last, err := c.between("seconds", int64(defaultActivity.Seconds()), 1, int64(activity.Reach.Seconds()))
	load, loadErr := c.CurrentLoad()
	if err = cmp.Or(err, loadErr); err != nil {
		return err
	}
	return c.reply(c.Activity.Last(time.Duration(last)*time.Second, time.Now(), load))
}
