package core

import (
	"time"

	"sheaf/internal/wire"
)

// This file has the lines of stories about workers that come and go.

func (o options) span(key string) time.Duration {
	d, _ := time.ParseDuration(o[key]) // 0 if it is absent
	return d
}

func (s *story) showDemand(o options) {
	machine := wire.Machine{Capacity: o.needs(), Shared: o.list("shared"), Resources: map[string]int{"fpga": o.number("fpga", 0)}}
	d := s.core.Demand(Prospect{Machine: machine, Time: o.span("time"), Most: o.number("most", 10)})
	s.say("%s for %s%s", count(d.Tasks, "task"), count(d.Workers, "worker"), map[bool]string{true: ", and perhaps more"}[d.Unsure])
	for _, u := range d.Unmet {
		s.say("  not %d: %s", u.Tasks, u.Reason)
	}
}

func (s *story) sweep() {
	spent := s.core.Spent()
	s.core.Remove(spent)
	s.say("%v removed; %s in %s", spent, count(len(s.core.Workers()), "worker"), count(len(s.core.workers), "place"))
}
