package client

import (
	"bytes"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/term"

	"sheaf/internal/relay"
)

// The control sequences of xterm, which the terminals in use all follow.
const (
	enterFullScreen = "\x1b[?1049h"
	leaveFullScreen = "\x1b[?1049l"
	// usualModes has plain text, a visible cursor, the usual keys, and no reports of the mouse, focus or pasting.
	usualModes = "\x1b[m\x1b[?25h\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"
)

// terminal is the user's. The methods of a nil one do nothing.
type terminal struct {
	in, out *os.File
	usual   *term.State // set while it is raw

	midLine, fullScreen atomic.Bool
	// screen is held by each Write, and while the terminal is paused.
	screen sync.Mutex
	paused bool
}

func findTerminal(stdin io.Reader, stdout io.Writer) *terminal {
	in, _ := stdin.(*os.File)
	out, _ := stdout.(*os.File)
	if in == nil || out == nil || !term.IsTerminal(int(in.Fd())) || !term.IsTerminal(int(out.Fd())) {
		return nil
	}
	return &terminal{in: in, out: out}
}

// makeRaw leaves every key to the job's terminal. If it fails, whole lines still get there.
func (t *terminal) makeRaw() {
	if t != nil && t.usual == nil {
		t.usual, _ = term.MakeRaw(int(t.in.Fd()))
	}
	t.resume()
}

// pause restores the terminal for messages, and holds the command's output back until it is raw or restored again.
func (t *terminal) pause() {
	if t.restore(); t != nil {
		t.screen.Lock()
		t.paused = true
		t.freshLine()
	}
}

func (t *terminal) resume() {
	if t != nil && t.paused {
		t.paused = false
		t.screen.Unlock()
	}
}

func (t *terminal) restore() {
	defer t.resume()
	if t != nil && t.usual != nil {
		_ = term.Restore(int(t.in.Fd()), t.usual) // it may have hung up
		t.usual = nil
	}
}

// Write notes the state in which the command's output leaves the screen.
func (t *terminal) Write(p []byte) (int, error) {
	t.screen.Lock()
	defer t.screen.Unlock()
	if enter, leave := bytes.LastIndex(p, []byte(enterFullScreen)), bytes.LastIndex(p, []byte(leaveFullScreen)); enter != leave {
		t.fullScreen.Store(enter > leave)
	}
	t.midLine.Store(!bytes.HasSuffix(p, []byte("\n")))
	return t.out.Write(p)
}

// freshLine makes way for a message.
func (t *terminal) freshLine() {
	if t != nil && t.midLine.Swap(false) {
		_, _ = t.out.WriteString("\n")
	}
}

// leaveFullScreen does what an editor that was cut off could not.
func (t *terminal) leaveFullScreen() {
	if t != nil && t.fullScreen.Swap(false) {
		_, _ = t.out.WriteString(leaveFullScreen + usualModes)
		t.midLine.Store(false)
	}
}

func (t *terminal) size() *relay.Size {
	columns, rows, err := term.GetSize(int(t.out.Fd()))
	if err != nil || rows == 0 {
		columns, rows = 80, 24
	}
	return &relay.Size{Rows: uint16(rows), Columns: uint16(columns)}
}
