package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/console"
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
		b.timer = time.AfterFunc(progressDelay, b.redraw)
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
		b.timer.Reset(redrawEvery)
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

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }

// uploadLine shows the reading and then the sending, which has taken some time so far.
func uploadLine(p client.Progress, took time.Duration, width int, palette console.Palette) string {
	verb, done, total := "reading", p.Read, p.Total
	if p.Missing > 0 {
		verb, done, total = "sending", p.Sent, p.Missing
	}
	if total == 0 {
		return ""
	}
	parts := []string{fmt.Sprintf("%s %s of %s", verb, byteSize(done), byteSize(total))}
	if p.Waiting {
		parts = append(parts, palette.Paint(console.Yellow, "waiting for the server"))
	} else if p.Sent > 0 && p.Sent < p.Missing && took > progressDelay {
		rate := float64(p.Sent) / took.Seconds()
		parts = append(parts, byteSize(int64(rate))+"/s", formatLeft(client.Seconds(float64(total-done)/rate).Duration())+" left")
	}
	text := strings.Join(parts, palette.Paint(console.Dim, " · "))
	if cells := min(width/3, 30); cells+2+console.Width(text) <= width {
		return bar(client.Counts{Total: total, Succeeded: done, Waiting: total - done}, cells, palette) + "  " + text
	}
	return text
}

// sentLine sums up an upload that has ended.
func sentLine(p client.Progress) string {
	if p.Sent == 0 && p.Total > 0 {
		return "sent nothing; the server had all " + byteSize(p.Total)
	}
	line, rest := "sent "+byteSize(p.Sent), ""
	if p.Sent < p.Total && byteSize(p.Sent) != byteSize(p.Total) {
		line, rest = line+" of "+byteSize(p.Total), "; the server had the rest"
	}
	if p.Compressed < p.Sent/10*9 {
		line += ", compressed to " + byteSize(p.Compressed)
	}
	return line + rest
}
