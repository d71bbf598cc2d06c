package relay

import (
	"io"

	"github.com/fxamacker/cbor/v2"

	"sheaf/internal/codec"
)

// This file is what the two sides of a link say. The caller sends a Start and then any number of
// Controls, and is answered with an Exit. The other lanes carry the command's three streams.

// maxExit bounds an encoded Exit.
const maxExit = 1 << 20

// Start asks for the command to be run.
type Start struct {
	// Script is what a launcher wants /bin/sh to run. An interactive job has its own command.
	Script string `cbor:"1,keyasint,omitempty"`
	// Alias, if set, is a path that should lead to the sandbox, as it does on the leader.
	Alias string `cbor:"2,keyasint,omitempty"`
	// Shell is the user's, for a job that has no command.
	Shell string `cbor:"3,keyasint,omitempty"`
	// Size, if set, asks for a terminal in place of pipes, and Term is its type.
	Size *Size  `cbor:"4,keyasint,omitempty"`
	Term string `cbor:"5,keyasint,omitempty"`
}

// Size is that of a terminal.
type Size struct {
	Rows    uint16 `cbor:"1,keyasint"`
	Columns uint16 `cbor:"2,keyasint"`
}

// Control resizes the terminal, or sends a signal such as "SIGINT".
type Control struct {
	Size   *Size  `cbor:"1,keyasint,omitempty"`
	Signal string `cbor:"2,keyasint,omitempty"`
}

// Exit is how the command ended. Code follows the shell.
type Exit struct {
	Code int `cbor:"1,keyasint,omitempty"`
	// Error is set if it could not be started.
	Error string `cbor:"2,keyasint,omitempty"`
}

// Tell sends a Start, a Control or an Exit. Calls must not overlap. If the link has ended, reading says so.
func (l *Link) Tell(message any) { _, _ = l.lanes[controlLane].Write(codec.Marshal(message)) }

// Messages reads what the caller tells.
func (l *Link) Messages() *cbor.Decoder { return codec.NewDecoder(&l.lanes[controlLane]) }

// Main carries stdin one way and stdout the other.
func (l *Link) Main() *Lane { return &l.lanes[mainLane] }

// Errors carries stderr.
func (l *Link) Errors() *Lane { return &l.lanes[errorLane] }

// Converse is the caller's part after its Start. It returns when the command has ended and all
// its output is written, and may leave a read of stdin waiting.
func (l *Link) Converse(stdin io.Reader, stdout, stderr io.Writer) (exit Exit, err error) {
	go func() {
		_, _ = io.Copy(l.Main(), stdin) // input that cannot be read has ended
		l.Main().CloseWrite()
	}()
	copied := make(chan error, 2)
	for lane, to := range map[*Lane]io.Writer{l.Main(): stdout, l.Errors(): stderr} {
		go func() {
			_, err := io.Copy(to, lane)
			copied <- err
		}()
	}
	for range 2 {
		if failure := <-copied; failure != nil && err == nil {
			err = failure
			l.Close() // which ends the other copy
		}
	}
	if err != nil {
		return exit, err
	}
	err = codec.NewDecoder(io.LimitReader(&l.lanes[controlLane], maxExit)).Decode(&exit)
	return exit, err
}
