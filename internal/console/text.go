package console

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"github.com/dustin/go-humanize"
)

// Palette colours text if it is true.
type Palette bool

// Style is an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint puts text in a style.
func (p Palette) Paint(style Style, text string) string {
	if !p || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[m"
}

var measure = displaywidth.Options{ControlSequences: true}

// Width is how many columns a text takes, colours aside.
func Width(text string) int { return measure.String(text) }

// Truncate cuts a text to a number of columns.
func Truncate(text string, columns int) string { return measure.TruncateString(text, columns, "…") }

// Inert shows users' text on one line, with whatever a terminal would act on
// written as an escape.
func Inert(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// Count writes a number with its noun, as in "1 task" and "2,000 tasks".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// Duration writes a duration with the precision that its size deserves.
func Duration(d time.Duration) string {
	switch whole := d.Round(time.Second); {
	case d < time.Second-time.Millisecond/2:
		return fmt.Sprintf("%dms", max(d, 0).Round(time.Millisecond).Milliseconds())
	case whole < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case whole < time.Minute:
		return fmt.Sprintf("%ds", whole/time.Second)
	case whole < time.Hour:
		return fmt.Sprintf("%dm%02ds", whole/time.Minute, whole%time.Minute/time.Second)
	case whole < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", whole/time.Hour, whole%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", whole/time.Hour/24, whole/time.Hour%24)
	}
}

// tableLookahead is how many rows decide a table's widths. Later ones are printed
// as they come, so that a table of any length takes little memory.
const tableLookahead = 2000

// Table prints aligned columns to stdout. On a terminal the last is cut to fit.
type Table struct {
	console *Console
	rows    [][]string
	widths  []int
	width   int
	settled bool
}

// Table begins a table. A table without rows prints nothing.
func (c *Console) Table(header ...string) *Table {
	t := &Table{console: c, widths: make([]int, len(header)), width: c.Columns(Stdout)}
	for i, name := range header {
		header[i] = c.Out.Paint(Bold, name)
	}
	t.Row(header...)
	return t
}

// Row adds a row.
func (t *Table) Row(cells ...string) {
	for i, cell := range cells {
		t.widths[i] = max(t.widths[i], Width(cell))
	}
	if t.rows = append(t.rows, cells); t.settled || len(t.rows) > tableLookahead {
		t.End()
	}
}

// End prints the remaining rows, and reports whether the table had any.
func (t *Table) End() bool {
	if !t.settled && len(t.rows) == 1 {
		return false
	}
	for _, cells := range t.rows {
		var line strings.Builder
		for i, cell := range cells[:len(cells)-1] {
			line.WriteString(cell + strings.Repeat(" ", t.widths[i]-Width(cell)+2))
		}
		last := cells[len(cells)-1]
		if t.width > 0 {
			last = Truncate(last, max(t.width-Width(line.String()), 20))
		}
		t.console.Printf("%s\n", strings.TrimRight(line.String()+last, " "))
	}
	t.rows, t.settled = t.rows[:0], true
	return true
}

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./{}#-]+$`)

// Command shows a command about as it was typed.
func Command[T ~string](command []T) string {
	words := make([]string, len(command))
	for i, arg := range command {
		if words[i] = Inert(string(arg)); !plainWord.MatchString(words[i]) {
			words[i] = "'" + strings.ReplaceAll(words[i], "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
