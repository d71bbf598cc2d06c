package server

import (
	"cmp"
	"time"

	"sheaf/internal/core"
	"sheaf/internal/server/activity"
)

func (g *grid) currentLoad() (load core.Load, err error) {
	err = g.read(func() error { load = g.core.Load(); return nil })
	return load, err
}

// sampleActivity runs until the grid closes.
func (g *grid) sampleActivity() {
	ticker := time.NewTicker(activity.SampleEvery)
	defer ticker.Stop()
	for {
		if load, err := g.currentLoad(); err == nil {
			g.activity.Add(time.Now(), load)
		}
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
		}
	}
}

const defaultActivity = 10 * time.Minute

func (c *call) showActivity() error {
	last, err := c.between("last", int64(defaultActivity.Seconds()), 1, int64(activity.Reach.Seconds()))
	load, loadErr := c.currentLoad()
	if err = cmp.Or(err, loadErr); err != nil {
		return err
	}
	return c.reply(c.activity.Last(time.Duration(last)*time.Second, time.Now(), load))
}
