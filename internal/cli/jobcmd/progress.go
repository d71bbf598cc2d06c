package jobcmd

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/display"
	"sheaf/internal/jobgraph"
)

// The rate is taken over about rateWindow.
const rateWindow = 20 * time.Second

// progress keeps a job's progress in the console's status line.
type progress struct {
	console *console.Console
	began   time.Time

	mu    sync.Mutex
	off   bool
	timer *time.Timer
	job   *client.Job
	// about ends the line.
	about   string
	updated time.Time
	samples []sample
}

// sample is how many tasks had ended at a moment.
type sample struct {
	at    time.Time
	ended int64
}

func startProgress(c *console.Console, quiet bool) *progress {
	p := &progress{console: c, began: time.Now(), off: quiet || !c.Animated()}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(kit.ProgressDelay, p.redraw)
	return p
}

func (p *progress) update(job *client.Job, about string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.off {
		return
	}
	now, ended := time.Now(), job.Tasks.Succeeded+job.Tasks.Failed
	if p.job == nil || job.Tasks != p.job.Tasks {
		p.updated = now
	}
	// The rate counts from when tasks began to run, and not from the wait before.
	if p.job == nil || p.job.Tasks.Running == 0 {
		p.samples = nil
	}
	if n := len(p.samples); n == 0 || ended != p.samples[n-1].ended {
		p.samples = append(p.samples, sample{now, ended})
	}
	for len(p.samples) > 20 && now.Sub(p.samples[0].at) > rateWindow {
		p.samples = p.samples[1:]
	}
	p.job, p.about = job, about
	// Output for a pipe may be about to reach the terminal, so it gets until the next tick.
	if p.console.Columns(console.Stdout) > 0 {
		p.draw(now)
	}
}

func (p *progress) redraw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.off {
		p.draw(time.Now())
		p.timer.Reset(kit.RedrawEvery)
	}
}

func (p *progress) draw(now time.Time) {
	switch job := p.job; {
	case job == nil || now.Sub(p.began) < kit.ProgressDelay:
	case job.Tasks.Total == 1 && job.State != client.Waiting && job.State != client.Held:
		p.console.Status("") // the terminal is the task's
	default:
		p.console.Status(progressLine(job, p.pace(now), p.console.Columns(console.Stderr)-1, p.console.Err))
	}
}

// pace gives the rate and the time left, as far as they are known.
func (p *progress) pace(now time.Time) []string {
	var parts []string
	first, last := p.samples[0], p.samples[len(p.samples)-1]
	if span := last.at.Sub(first.at); span > kit.ProgressDelay && last.ended > first.ended && p.job.Tasks.Running > 0 {
		parts = append(parts, formatRate(float64(last.ended-first.ended)/span.Seconds()))
	}
	if p.job.ETA != nil {
		if left := p.job.ETA.Duration() - now.Sub(p.updated); left > 0 {
			parts = append(parts, display.Estimate(left)+" left")
		}
	}
	if p.about != "" {
		parts = append(parts, p.about)
	}
	return parts
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.off = true
	p.timer.Stop()
	p.console.Status("")
}

func formatRate(perSecond float64) string {
	switch {
	case perSecond >= 10:
		return humanize.Comma(int64(perSecond+0.5)) + "/s"
	case perSecond >= 0.5:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond*60 >= 0.5:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}

// progressLine is a bar with its figures. In a narrow terminal the bar goes first.
func progressLine(job *client.Job, pace []string, width int, palette console.Palette) string {
	const longest, shortest = 30, 8
	t := job.Tasks
	parts := []string{humanize.Comma(t.Succeeded+t.Failed+t.Cancelled) + "/" + humanize.Comma(t.Total)}
	for _, state := range []struct {
		n     int64
		state client.State
	}{{t.Failed - job.Stranded, client.Failed}, {job.Stranded, jobgraph.Stranded}, {t.Cancelled, client.Cancelled}, {t.Running, client.Running}, {job.Held, client.Held}} {
		if state.n > 0 {
			parts = append(parts, palette.Paint(styles[state.state], humanize.Comma(state.n)+" "+string(state.state)))
		}
	}
	if job.Fetching > 0 {
		moved := kit.ByteSize(job.Transfer.FromServer + job.Transfer.FromPeers)
		parts = append(parts, fmt.Sprintf("%s fetching inputs (%s so far)", humanize.Comma(job.Fetching), moved))
	}
	switch {
	case job.Obstacle != nil:
		parts = append(parts, palette.Paint(console.Yellow, "waiting for a worker that may take it"))
	case blocked(job) && t.Running == 0:
		parts = append(parts, "waiting for "+awaited(job.After))
	case job.State == client.Waiting:
		parts = append(parts, "waiting for a free slot")
	}
	text := strings.Join(append(parts, pace...), palette.Paint(console.Dim, " · "))
	cells := min(width/3, longest)
	if cells < shortest || cells+2+console.Width(text) > width {
		return text
	}
	return kit.Bar(t, cells, palette) + "  " + text
}

var styles = map[client.State]console.Style{
	client.Succeeded: console.Green, client.Failed: console.Red, client.Cancelled: console.Yellow,
	client.Running: console.Cyan, client.Held: console.Yellow, jobgraph.Stranded: console.Yellow, jobgraph.Suspended: console.Yellow,
}
