//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/client"
)

// How the pages' script, internal/web/static/live.js, rests between two requests.
const (
	restFactor   = 40
	shortestRest = time.Second
	longestRest  = 15 * time.Second
)

// watched is a crowd with a real dashboard.
type watched struct {
	*crowd
	dashboard *process
	link      string
	figures   map[string]float64
}

// dashboardPage is a path under the dashboard's link, and its name among the figures.
type dashboardPage struct{ name, path string }

func watchCrowd(b *testing.B, workers, slots int, taskTime time.Duration) *watched {
	g := makeGrid(b)
	g.patience = 5 * time.Minute
	w := &watched{crowd: joinCrowd(g, workers, slots, taskTime), figures: map[string]float64{}}
	w.connect()
	w.dashboard = g.start("dashboard", "--no-open")
	g.until("the dashboard's link", func() bool { return strings.Contains(w.dashboard.stdout(), "\n") })
	w.link, _, _ = strings.Cut(w.dashboard.stdout(), "\n")
	return w
}

func pagesOf(job string, task int) []dashboardPage {
	return []dashboardPage{
		{"overview", ""}, {"job", "jobs/" + job}, {"job-running", "jobs/" + job + "?state=running"}, {"job-waiting", "jobs/" + job + "?state=waiting"},
		{"job-failed", "jobs/" + job + "?state=failed"}, {"job-succeeded", "jobs/" + job + "?state=succeeded"},
		{"task", fmt.Sprint("jobs/", job, "/tasks/", task)}, {"workers", "workers"}, {"worker", "workers/w0500"},
		{"usage", "usage"}, {"usage-by-worker", "usage?by=worker"},
	}
}

// load returns how long a page takes to arrive whole.
func (w *watched) load(ctx context.Context, path string) (time.Duration, error) {
	began := time.Now()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.link+path, nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), "</html>")) {
		err = fmt.Errorf("the page %q is answered with %s: %s", path, response.Status, body)
	}
	return time.Since(began), err
}

// timePages notes for each page the median and the slowest of some loads, and the CPU time that passed for each.
func (w *watched) timePages(state string, pages []dashboardPage) {
	const loads = 5
	for _, p := range pages {
		var took []time.Duration
		used := w.cpuTime()
		for range loads {
			d, err := w.load(w.t.Context(), p.path)
			w.must(err)
			took = append(took, d)
		}
		slices.Sort(took)
		name := state + "/" + p.name
		w.figures[name+"-ms"], w.figures[name+"-worst-ms"] = 1000*took[loads/2].Seconds(), 1000*took[loads-1].Seconds()
		w.figures[name+"-cpu-ms"] = 1000 * (w.cpuTime() - used).Seconds() / loads
	}
}

func (w *watched) tasksTake(taskTime time.Duration) {
	for _, worker := range w.workers {
		worker.takeFromNow(taskTime)
	}
}

// untilCounts looks seldom, so as to leave the machine to the job.
func (w *watched) untilCounts(job string, holds func(client.Counts) bool) {
	w.until("the job's progress", func() bool { time.Sleep(time.Second); return holds(w.status(job).Tasks) })
}

// timeJob hurries through half of a job, and times the pages while its tasks take seconds, while none
// ends, and once it has ended.
func (w *watched) timeJob(tasks int) {
	const givenBack = 7 * time.Second // by when no worker still has tasks that were sent ahead
	job := w.submitTasks(tasks)
	w.untilCounts(job, func(n client.Counts) bool { return n.Succeeded > n.Total/2 })
	w.tasksTake(4 * time.Second)
	time.Sleep(givenBack)
	w.timePages("running", pagesOf(job, tasks))
	w.tasksTake(1000 * time.Hour)
	time.Sleep(time.Second)
	if w.timePages("still", pagesOf(job, tasks)); w.status(job).State.Ended() {
		w.t.Error("the job ended before its pages had been timed")
	}
	w.tasksTake(0)
	w.untilCounts(job, func(n client.Counts) bool { return n.Waiting+n.Running == 0 })
	w.timePages("ended", pagesOf(job, tasks/2))
}

// keepOpen asks for a page as a browser does, until the function that it returns is called. That says how long each load took.
func (w *watched) keepOpen(path string) (closePage func() []time.Duration) {
	ctx, stop := context.WithCancel(w.t.Context())
	loads := make(chan []time.Duration)
	go func() {
		var all []time.Duration
		for ctx.Err() == nil {
			took, err := w.load(w.t.Context(), path)
			if all = append(all, took); err != nil {
				w.t.Error(err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(min(max(restFactor*took, shortestRest), longestRest)):
			}
		}
		loads <- all
	}()
	return func() []time.Duration { stop(); return <-loads }
}

func (w *watched) cpuTime() time.Duration { return w.server.cpuTime() + w.dashboard.cpuTime() }

// spell is what came of some time of a running job.
type spell struct {
	lasted, cpu time.Duration
	tasks       int64
	loads       []time.Duration
}

// observe adds a time for which a page, or with nil none, is open.
func (w *watched) observe(job string, open *dashboardPage, length time.Duration, sum *spell) {
	ended := func() int64 { counts := w.status(job).Tasks; return counts.Succeeded + counts.Failed }
	before, began, used := ended(), time.Now(), w.cpuTime()
	closePage := func() []time.Duration { return nil }
	if open != nil {
		closePage = w.keepOpen(open.path)
	}
	time.Sleep(length)
	sum.loads = append(sum.loads, closePage()...)
	sum.tasks, sum.lasted, sum.cpu = sum.tasks+ended()-before, sum.lasted+time.Since(began), sum.cpu+w.cpuTime()-used
}

// measureCost alternates between no page and each of some, so that all meet the same changes in the machine's load.
func (w *watched) measureCost(job string, pages []dashboardPage) {
	const turns, length = 2, longestRest
	var closed spell
	open := make([]spell, len(pages))
	for range turns {
		w.observe(job, nil, length, &closed)
		for i := range pages {
			w.observe(job, &pages[i], length, &open[i])
		}
	}
	rate := func(s spell) float64 { return float64(s.tasks) / s.lasted.Seconds() }
	cpu := func(s spell) float64 { return float64(s.cpu.Microseconds()) / float64(s.tasks) }
	w.figures["closed-tasks/s"], w.figures["closed-µs/task"] = rate(closed), cpu(closed)
	for i, p := range pages {
		w.figures[p.name+"-%throughput"] = 100 * (1 - rate(open[i])/rate(closed))
		w.figures[p.name+"-%cpu"] = 100 * (cpu(open[i])/cpu(closed) - 1)
		slices.Sort(open[i].loads)
		w.figures[p.name+"-loads"], w.figures[p.name+"-ms"] = float64(len(open[i].loads)), 1000*open[i].loads[len(open[i].loads)/2].Seconds()
	}
}

func (w *watched) report(b *testing.B) {
	w.checkNoneLost()
	for unit, figure := range w.figures {
		b.ReportMetric(figure, unit)
	}
}

// BenchmarkDashboard measures how soon pages are ready with 1,000 workers and a job of a million tasks,
// and what an open page takes from a grid that is as busy as its server can keep it.
func BenchmarkDashboard(b *testing.B) {
	const workers, slots, tasks = 1000, 8, 1_000_000
	for _, shape := range []struct {
		name      string
		failEvery int64
	}{{"pages", 0}, {"pages-tenth-failed", 10}} {
		b.Run(shape.name, func(b *testing.B) {
			w := watchCrowd(b, workers, slots, 0)
			for _, worker := range w.workers {
				worker.failEvery(shape.failEvery)
			}
			for b.Loop() {
				w.timeJob(tasks)
			}
			w.report(b)
		})
	}
	b.Run("cost", func(b *testing.B) {
		w := watchCrowd(b, workers, slots, 0)
		job := w.submitTasks(100 * tasks)
		w.untilCounts(job, func(n client.Counts) bool { return n.Succeeded > tasks/5 })
		for b.Loop() {
			w.measureCost(job, []dashboardPage{{"overview", ""}, {"job", "jobs/" + job}, {"workers", "workers"}, {"usage", "usage"}})
		}
		w.report(b)
	})
}
