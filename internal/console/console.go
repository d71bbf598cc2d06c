// Package console owns the terminal: tasks' raw output, Sheaf's own messages, and a
// status line that stays out of the way of both.
package console

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Console is the process's stdout and stderr. It is safe for concurrent use.
type Console struct {
	// Out and Err colour text for stdout and stderr.
	Out, Err Palette

	files [2]*os.File
	// visible says which streams may end up on the terminal: a pipe may, through
	// the program at its other end.
	visible, terminal [2]bool
	animate           bool
	merged            bool // both streams go to one place

	mu      sync.Mutex
	buffer  *bufio.Writer
	stream  int // that the buffer holds
	midLine bool
	drawn   bool
}

// The streams.
const (
	Stdout = 0
	Stderr = 1
)

const eraseLine = "\x1b[K"

// New returns a console. It colours and redraws only on a terminal.
func New(stdout, stderr *os.File) *Console {
	c := &Console{files: [2]*os.File{stdout, stderr}, buffer: bufio.NewWriterSize(stdout, 64<<10)}
	for i, f := range c.files {
		info, err := f.Stat()
		c.terminal[i] = term.IsTerminal(int(f.Fd()))
		c.visible[i] = c.terminal[i] || err == nil && info.Mode()&os.ModeNamedPipe != 0
	}
	out, _ := stdout.Stat()
	errs, _ := stderr.Stat()
	c.merged = os.SameFile(out, errs)
	capable, colour := os.Getenv("TERM") != "dumb", os.Getenv("NO_COLOR") == ""
	c.animate = capable && c.terminal[Stderr] && enableEscapes(stderr)
	c.Out = Palette(capable && colour && c.terminal[Stdout] && enableEscapes(stdout))
	c.Err = Palette(c.animate && colour)
	return c
}

// Animated reports whether there is a status line.
func (c *Console) Animated() bool { return c.animate }

// Columns is the width of a stream's terminal, or 0 if it is none.
func (c *Console) Columns(stream int) int {
	if !c.terminal[stream] {
		return 0
	}
	if width, _, err := term.GetSize(int(c.files[stream].Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// Writer writes raw bytes to a stream. They are buffered until Flush.
func (c *Console) Writer(stream int) io.Writer { return writer{c, stream} }

type writer struct {
	*Console
	to int
}

func (w writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(p) == 0 {
		return 0, nil
	}
	if w.to != w.stream {
		if err := w.buffer.Flush(); err != nil {
			return 0, err
		}
		w.buffer.Reset(w.files[w.to])
		w.stream = w.to
	}
	if w.visible[w.to] {
		w.erase()
	}
	if w.terminal[w.to] || w.to == Stderr || w.merged {
		w.midLine = p[len(p)-1] != '\n'
	}
	return w.buffer.Write(p)
}

// Flush writes what is buffered. It reports any earlier failure too.
func (c *Console) Flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.buffer.Flush()
}

// Printf writes to stdout. Flush reports a failure.
func (c *Console) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Writer(Stdout), format, args...)
}

// Say writes a message of Sheaf's own to stderr, on a line of its own.
func (c *Console) Say(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.buffer.Flush() // Flush reports it
	c.erase()
	text := strings.TrimSuffix(fmt.Sprintf(format, args...), "\n") + "\n"
	if c.midLine {
		text, c.midLine = "\n"+text, false
	}
	_, _ = c.files[Stderr].WriteString(text)
}

// Write makes the console a log's destination.
func (c *Console) Write(p []byte) (int, error) {
	c.Say("%s", p)
	return len(p), nil
}

// Status draws the status line, or erases it if the text is empty. It is not drawn
// over a line that a task has yet to finish, nor while another program has the terminal.
func (c *Console) Status(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.animate && taken(c.files[Stderr]) {
		c.drawn = false // it is not ours to erase any more
		return
	}
	if text == "" || !c.animate || c.midLine {
		c.erase()
		return
	}
	_ = c.buffer.Flush() // Flush reports it
	// The cursor is left at the start, so that what others print replaces the line.
	_, _ = c.files[Stderr].WriteString("\r" + Truncate(text, c.Columns(Stderr)-1) + eraseLine + "\r")
	c.drawn = true
}

func (c *Console) erase() {
	if c.drawn {
		_, _ = c.files[Stderr].WriteString("\r" + eraseLine)
		c.drawn = false
	}
}

// isFileError tells a pipe's error from a socket's.
func isFileError(err error) bool {
	_, ok := errors.AsType[*os.PathError](err)
	return ok
}

// Failed reports an earlier failure to write, without flushing.
func (c *Console) Failed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.buffer.Write(nil)
	return err
}
