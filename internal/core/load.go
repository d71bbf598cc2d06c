package core

// Load is how busy the grid is at one moment.
type Load struct {
	// Slots are those of the workers that take tasks, and Used those that attempts hold on any that is connected.
	Slots, Used int
	// Waiting counts the tasks that neither run nor have ended.
	Waiting int64
	// Successes counts tasks from an arbitrary beginning, so only its growth means anything.
	Successes int64
}

// Load takes time for each worker and unfinished job.
func (c *Core) Load() Load {
	l := Load{Slots: c.cpus, Successes: c.successes}
	for _, w := range c.workers {
		if w.Connected {
			l.Used += w.Machine.Capacity.CPUs - w.free.CPUs
		}
	}
	for _, j := range c.queue {
		l.Waiting += int64(j.unfinished() - j.runningTasks())
	}
	return l
}
