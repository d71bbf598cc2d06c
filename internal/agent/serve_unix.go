//go:build unix

package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"sheaf/internal/proc"
	"sheaf/internal/relay"
)

// What a command leaves in the background may keep its streams open. After the command's end,
// they are waited on for linger in all, and read for at most lastBytes, which is more than a pipe holds.
const (
	linger    = time.Second
	lastBytes = 4 << 20
)

// streams are the agent's ends of a command's. With a terminal, in and out are one file and there is no err.
type streams struct {
	in, out, err *os.File
	// far are the command's ends.
	far []*os.File
}

func openStreams(size *relay.Size) (s streams, err error) {
	if size != nil {
		var tty *os.File
		if s.in, tty, err = pty.Open(); err != nil {
			return s, fmt.Errorf("the worker cannot make a terminal: %w; --no-tty does without", err)
		}
		s.out, s.far = s.in, []*os.File{tty, tty, tty}
		s.resize(size)
		return s, nil
	}
	s.far = make([]*os.File, 3)
	var errs [3]error
	s.far[0], s.in, errs[0] = os.Pipe()
	s.out, s.far[1], errs[1] = os.Pipe()
	s.err, s.far[2], errs[2] = os.Pipe()
	return s, errors.Join(errs[:]...)
}

func (s *streams) terminal() bool { return s.err == nil }

func (s *streams) resize(size *relay.Size) {
	if raw, err := s.in.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails once the terminal is closed
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // it may be nil, or closed already
	}
}

// serve runs a command for the caller on a link, and returns once the caller has heard how it ended, or is gone.
func (r *running) serve(link *relay.Link, prepare func(*relay.Start) (args, env []string, err error)) outcome {
	o, messages := outcome{Exit: proc.Exit{Code: 1}}, link.Messages()
	var start relay.Start
	if messages.Decode(&start) == nil {
		if args, env, err := prepare(&start); err != nil {
			o = troubled(err)
		} else {
			o = r.converse(link, messages, start.Size, args, env)
		}
	}
	if errors.Is(link.Err(), relay.ErrGone) {
		o.abandoned = fmt.Sprintf("its client was gone for %s (--reconnect)", r.Reconnect)
	}
	link.Main().CloseWrite()
	link.Errors().CloseWrite()
	link.Tell(relay.Exit{Code: o.Code, Error: o.StartError})
	select {
	case <-link.Done():
	case <-r.stopping.Done(): // an agent that waited until it was killed could not tidy up
		select {
		case <-link.Done():
		case <-time.After(linger):
		}
	}
	return o
}

func (r *running) converse(link *relay.Link, messages *cbor.Decoder, size *relay.Size, args, env []string) outcome {
	s, err := openStreams(size)
	defer closeAll(s.in, s.out, s.err)
	if err != nil {
		closeAll(s.far...)
		return troubled(err)
	}
	release := sync.OnceFunc(r.children.RUnlock)
	r.children.RLock()
	defer release()
	// A new session would escape the attempt's niceness where the kernel groups by session, so only a terminal gets one.
	attributes := &syscall.SysProcAttr{Setpgid: !s.terminal(), Setsid: s.terminal(), Setctty: s.terminal()}
	child, failure := proc.StartChild(args, &os.ProcAttr{Env: env, Files: s.far, Sys: attributes})
	if closeAll(s.far...); failure != nil {
		return outcome{Exit: *failure}
	}
	r.catchUp(child)
	exited, group := make(chan struct{}), -child.Pid
	go s.obey(r.stopping, messages, group, exited)
	go r.hangUp(link, s.terminal(), group, exited)
	go func() {
		if _, _ = io.Copy(s.in, link.Main()); !s.terminal() { // the command need not read it all
			_ = s.in.Close()
		}
	}()
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(link.Main(), s.out, exited) })
	if !s.terminal() {
		pumps.Go(func() { pump(link.Errors(), s.err, exited) })
	}
	exit := proc.WaitChild(child)
	close(exited)
	release()
	pumps.Wait()
	return outcome{Exit: exit}
}

// obey carries out the caller's controls until the link ends. Once the attempt is stopping, the keeper has
// sent the SIGTERM, and many programs take a second one to mean that they must not tidy up.
func (s *streams) obey(stopping context.Context, messages *cbor.Decoder, group int, exited <-chan struct{}) {
	for {
		var c relay.Control
		if messages.Decode(&c) != nil {
			return
		}
		select {
		case <-exited:
			return
		default:
		}
		if c.Size != nil && s.terminal() {
			s.resize(c.Size)
		}
		if signal := unix.SignalNum(c.Signal); signal != 0 && (signal != syscall.SIGTERM || stopping.Err() == nil) {
			_ = syscall.Kill(s.foreground(group), signal)
		}
	}
}

// foreground is the process group that a key such as Ctrl-C would signal.
func (s *streams) foreground(group int) int {
	if raw, err := s.in.SyscallConn(); err == nil && s.terminal() {
		_ = raw.Control(func(fd uintptr) {
			if id, err := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP); err == nil && id > 1 {
				group = -id
			}
		})
	}
	return group
}

// hangUp ends a command whose caller has left. It also ends a terminal's when the attempt is
// stopped, since shells ignore the keeper's SIGTERM.
func (r *running) hangUp(link *relay.Link, terminal bool, group int, exited <-chan struct{}) {
	var stopping <-chan struct{}
	if terminal {
		stopping = r.stopping.Done()
	}
	select {
	case <-exited:
		return
	case <-link.Done():
	case <-stopping:
	}
	_, _ = syscall.Kill(group, syscall.SIGHUP), syscall.Kill(group, syscall.SIGCONT)
	select {
	case <-exited:
	case <-time.After(proc.Grace):
		_ = syscall.Kill(group, syscall.SIGKILL)
	}
}

// pump copies a stream until it ends, or has had its time after the command's exit. Time in
// which the caller is not reading does not count.
func pump(to io.Writer, from *os.File, exited <-chan struct{}) {
	chunks, done := make(chan []byte), make(chan struct{})
	defer close(done)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if err != nil { // a terminal ends with one
				return
			}
			select {
			case chunks <- bytes.Clone(buffer[:n]):
			case <-done:
				return
			}
		}
	}()
	var expired <-chan time.Time
	for patience, room := linger, lastBytes; room > 0; {
		begun := time.Now()
		if exited == nil {
			expired = time.After(patience)
		}
		select {
		case <-exited:
			exited = nil
		case <-expired:
			return
		case chunk, open := <-chunks:
			if !open {
				return
			} else if exited == nil {
				patience, room = patience-time.Since(begun), room-len(chunk)
			}
			_, _ = to.Write(chunk) // if the caller has left, the command is being hung up on
		}
	}
}
