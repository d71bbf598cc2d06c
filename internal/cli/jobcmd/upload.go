package jobcmd

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/display"
)

// largeUpload is the size of inputs from which the user is told how much was sent.
const largeUpload = 16 << 20

// uploadBar keeps an upload's progress in the status line.
type uploadBar struct {
	console *console.Console

	mu      sync.Mutex
	timer   *time.Timer // nil if nothing is drawn
	latest  client.Progress
	sending time.Time
}

func (a *app) startUploadBar(quiet bool) *uploadBar {
	b := &uploadBar{console: a.Console}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !quiet && a.Animated() {
		b.timer = time.AfterFunc(kit.ProgressDelay, b.redraw)
	}
	return b
}

func (b *uploadBar) update(p client.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest = p; p.Missing > 0 && b.sending.IsZero() {
		b.sending = time.Now()
	}
}

func (b *uploadBar) redraw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.console.Status(uploadLine(b.latest, time.Since(b.sending), b.console.Columns(console.Stderr)-1, b.console.Err))
		b.timer.Reset(kit.RedrawEvery)
	}
}

// stop erases the bar, and returns how far the upload came.
func (b *uploadBar) stop() client.Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
		b.console.Status("")
	}
	return b.latest
}

// uploadLine shows the reading and then the sending, which has taken some time so far.
func uploadLine(p client.Progress, took time.Duration, width int, palette console.Palette) string {
	verb, done, total := "reading", p.Read, p.Total
	if p.Missing > 0 {
		verb, done, total = "sending", p.Sent, p.Missing
	}
	if total == 0 {
		return ""
	}
	parts := []string{fmt.Sprintf("%s %s of %s", verb, kit.ByteSize(done), kit.ByteSize(total))}
	if p.Waiting {
		parts = append(parts, palette.Paint(console.Yellow, "waiting for the server"))
	} else if p.Sent > 0 && p.Sent < p.Missing && took > kit.ProgressDelay {
		rate := float64(p.Sent) / took.Seconds()
		parts = append(parts, kit.ByteSize(int64(rate))+"/s", display.Estimate(client.Seconds(float64(total-done)/rate).Duration())+" left")
	}
	text := strings.Join(parts, palette.Paint(console.Dim, " · "))
	if cells := min(width/3, 30); cells+2+console.Width(text) <= width {
		return kit.Bar(client.Counts{Total: total, Succeeded: done, Waiting: total - done}, cells, palette) + "  " + text
	}
	return text
}

// sentLine sums up an upload that has ended.
func sentLine(p client.Progress) string {
	if p.Sent == 0 && p.Total > 0 {
		return "sent nothing; the server had all " + kit.ByteSize(p.Total)
	}
	line, rest := "sent "+kit.ByteSize(p.Sent), ""
	if p.Sent < p.Total && kit.ByteSize(p.Sent) != kit.ByteSize(p.Total) {
		line, rest = line+" of "+kit.ByteSize(p.Total), "; the server had the rest"
	}
	if p.Compressed < p.Sent/10*9 {
		line += ", compressed to " + kit.ByteSize(p.Compressed)
	}
	return line + rest
}
