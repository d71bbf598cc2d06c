package kit

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/console"
)

// Work that ends within ProgressDelay never shows a bar, which is then drawn every RedrawEvery.
const (
	ProgressDelay = 250 * time.Millisecond
	RedrawEvery   = 100 * time.Millisecond
)

// Bar gives each state its share of the cells, and at least one if it has any task.
// Each has a glyph of its own, so that colour is not needed.
func Bar(t client.Counts, cells int, palette console.Palette) string {
	segments := []struct {
		n     int64
		glyph string
		style console.Style
	}{
		{t.Succeeded, "█", console.Green}, {t.Failed, "╳", console.Red}, {t.Cancelled, "╱", console.Yellow},
		{t.Running, "▒", console.Cyan}, {t.Waiting, "░", console.Dim},
	}
	present := 0
	for _, s := range segments {
		present += int(min(s.n, 1))
	}
	var out strings.Builder
	var sum int64
	used := 0
	for _, s := range segments {
		if s.n > 0 {
			sum, present = sum+s.n, present-1
			end := min(max(int(sum*int64(cells)/t.Total), used+1), cells-present)
			out.WriteString(palette.Paint(s.style, strings.Repeat(s.glyph, end-used)))
			used = end
		}
	}
	return out.String()
}

// ShowTime writes a moment in the local zone. The zero time is never.
func ShowTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format(time.DateTime)
}

// UnlessZero writes a count for a table's cell.
func UnlessZero(n int64) string {
	if n == 0 {
		return "-"
	}
	return humanize.Comma(n)
}

// ByteSize writes a number of bytes.
func ByteSize(n int64) string { return humanize.IBytes(uint64(n)) }
