// Package resident is the protocol between a worker and a program that stays alive there to serve calls.
//
// The worker starts the program with [Variable] naming a Unix socket. The program connects and sends a
// [Hello]. It then reads one [Request] after another, and answers each with a [Reply] for each argument, in
// order. It exits when the connection ends. All are values of package codec.
//
// Programs carry this protocol with them, so a worker must go on speaking every version that was released.
package resident

import "path"

// Version is that of the protocol.
const Version = 1

// Variable is the name of the environment variable.
const Variable = "SHEAF_CALLS"

// MaxValue is the size limit of an argument, and of a value.
const MaxValue = 64 << 20

// Hello says that the program is ready.
type Hello struct {
	Version int `cbor:"1,keyasint"`
}

// Request is a batch of calls of one function.
type Request struct {
	Function  string   `cbor:"1,keyasint"`
	Arguments [][]byte `cbor:"2,keyasint"`
}

// Reply is what came of a call. It has failed if Error is set, which is one line for people. Value reaches
// the caller in either case.
type Reply struct {
	Value []byte `cbor:"1,keyasint,omitempty"`
	Error string `cbor:"2,keyasint,omitempty"`
}

// Path is where in its sandbox a worker of some platform finds a program.
func Path(program, os, arch string) string {
	if os == "windows" {
		program += ".exe"
	}
	return path.Join(os+"-"+arch, program)
}
