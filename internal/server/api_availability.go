package server

import (
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
)

func (c *call) showAvailability() error {
	zone, err := c.zone()
	if err != nil {
		return err
	}
	name := c.r.URL.Query().Get("worker")
	var records []core.Attendance
	err = c.read(func() error {
		records = c.core.Attendance(name)
		if _, joined := c.registry.Members[name]; name != "" && !joined && records == nil {
			return refusal.New(client.CodeNotFound, "there is no worker %q; `sheaf worker list` lists them", name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.reply(client.Availability{Worker: name, Hours: present.HoursOfWeek(records, zone, time.Now())})
}
