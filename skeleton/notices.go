package skeleton

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sheaf/client"
)

const (
	// watchEvery is how long calls make no progress before the grid is asked why.
	watchEvery = time.Second
	// workersEvery is how often the grid is asked for workers that have joined.
	workersEvery = 30 * time.Second
	// maxNamed limits the workers that a notice names.
	maxNamed = 5
)

// sayOnce gives a notice, unless the run has given one with the same key.
func (g *grid) sayOnce(key any, format string, args ...any) {
	if _, said := g.said.LoadOrStore(key, true); !said {
		say(format, args...)
	}
}

// watch tells the user what keeps calls waiting, until the run ends.
func (g *grid) watch() {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	listed := time.Now()
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-ticker.C:
		}
		g.mu.Lock()
		jobs := slices.Collect(maps.Values(g.jobs))
		g.mu.Unlock()
		for _, j := range jobs {
			if id, stalled := j.stalled(); stalled {
				status, err := g.client.Job(g.ctx, id)
				if g.noteDelay(err); err == nil {
					g.noteObstacle(status)
				}
			}
		}
		if time.Since(listed) > workersEvery {
			workers, _ := g.client.Workers(g.ctx)
			g.noteSkipped(workers)
			listed = time.Now()
		}
	}
}

// noteDelay tells of an error that calls will wait out. A busy server is no news.
func (g *grid) noteDelay(err error) {
	refusal, refused := errors.AsType[*client.Error](err)
	if g.ctx.Err() == nil && passing(err) && (!refused || refusal.Code != client.CodeBusy) {
		g.sayOnce(refused, "calls are waiting for the server: %v", err)
	}
}

func (g *grid) noteObstacle(job *client.Job) {
	if job.Obstacle != nil {
		g.sayOnce(job.ID, "calls of %s are waiting: %s (see `sheaf why %d`)", job.Name, job.Obstacle.Reason, job.ID)
	}
}

// noteSkipped names the workers that there is no binary for.
func (g *grid) noteSkipped(workers []client.Worker) {
	skipped := map[platform][]string{}
	for _, w := range workers {
		if p := (platform{w.OS, w.Arch}); w.State != "lost" && w.OS != "" && !slices.Contains(g.parcel.platforms, p) {
			skipped[p] = append(skipped[p], w.Name)
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(skipped), comparePlatforms) {
		names := skipped[p]
		list := strings.Join(names[:min(len(names), maxNamed)], ", ")
		if len(names) > maxNamed {
			list += fmt.Sprintf(" and %d more", len(names)-maxNamed)
		}
		g.sayOnce(p, "skipping %s: there is no binary for %s. Build one with GOOS=%s GOARCH=%s, and pass skeleton.Binary(%q, %q, path) to Run",
			list, p, p.os, p.arch, p.os, p.arch)
	}
}
