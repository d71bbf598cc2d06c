package grid

import (
	"time"

	"sheaf/internal/core"
	"sheaf/internal/server/activity"
	"sheaf/internal/server/metrics"
	"sheaf/internal/server/present"
)

// StartChores has the grid sample its activity and forget old jobs, for as long as it runs.
func (g *Grid) StartChores() {
	go g.collectRegularly()
	g.Go(g.sampleActivity)
}

// CurrentLoad is how busy the grid is now.
func (g *Grid) CurrentLoad() (load core.Load, err error) {
	err = g.Read(func() error { load = g.Core.Load(); return nil })
	return load, err
}

// sampleActivity runs until the grid closes.
func (g *Grid) sampleActivity() {
	ticker := time.NewTicker(activity.SampleEvery)
	defer ticker.Stop()
	for {
		if load, err := g.CurrentLoad(); err == nil {
			g.Activity.Add(time.Now(), load)
		}
		select {
		case <-g.Life.Done():
			return
		case <-ticker.C:
		}
	}
}

// Measure takes the count of the servers, and of those that are lost. It reads each part apart, so that rounds can run in between.
func (g *Grid) Measure(servers, lost int) (*metrics.State, error) {
	state := &metrics.State{}
	for _, add := range []func(){
		func() { state.AddJobs(g.Core.Jobs()) },
		func() { state.AddWorkers(present.Workers(g.Core.Workers(), g.Registry.Members)) },
		func() { state.AddQueues(g.Core.Queues()) },
	} {
		if err := g.Read(func() error { add(); return nil }); err != nil {
			return nil, err
		}
	}
	state.AddServer(g.dir, g.epoch, servers, lost)
	return state, nil
}
