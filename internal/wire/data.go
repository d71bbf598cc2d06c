package wire

import (
	"time"

	"sheaf/internal/spec"
)

// This file has the messages about notable content. A worker says what it holds and what it
// wants, and the server grants it pieces, each from one source. All of that lasts only as long as
// the link, so a new link begins with all that is held and wanted.

// Peer is where a worker stands in the network.
type Peer struct {
	// Address is where it serves other workers. It is empty if it does not.
	Address string `cbor:"1,keyasint,omitempty"`
	// Local is set if only its own machine can reach that address.
	Local  bool   `cbor:"2,keyasint,omitempty"`
	Subnet string `cbor:"3,keyasint,omitempty"`
	// Pin is the hash of its certificate, and Secret the key that its tickets are signed with.
	Pin    []byte `cbor:"4,keyasint,omitempty"`
	Secret []byte `cbor:"5,keyasint,omitempty"`
}

// Data is a worker's news about its cache. It takes effect in the order of the fields.
type Data struct {
	Fetched []Fetched `cbor:"3,keyasint,omitempty"`
	// Drops names content that it no longer has, and Holds content that it now has whole.
	Drops []spec.Key `cbor:"1,keyasint,omitempty"`
	Holds []spec.Key `cbor:"2,keyasint,omitempty"`
	Wants []Want     `cbor:"4,keyasint,omitempty"`
	// Staged lists attempts that now have all their inputs.
	Staged []AttemptID `cbor:"5,keyasint,omitempty"`
}

// Want asks for content, until it is whole or the attempt has ended.
type Want struct {
	Attempt AttemptID    `cbor:"1,keyasint"`
	Content spec.Content `cbor:"2,keyasint"`
	// Have has a bit set for each piece that the worker has already.
	Have []uint64 `cbor:"3,keyasint,omitempty"`
}

// Grant tells a worker to fetch some pieces, in order. It answers with a Fetched.
type Grant struct {
	ID      uint64       `cbor:"1,keyasint"`
	Attempt AttemptID    `cbor:"2,keyasint"`
	Content spec.Content `cbor:"3,keyasint"`
	Pieces  []int        `cbor:"4,keyasint"`
	// Source names the worker to fetch from. It is empty for the server.
	Source  string `cbor:"5,keyasint,omitempty"`
	Address string `cbor:"6,keyasint,omitempty"`
	Pin     []byte `cbor:"7,keyasint,omitempty"`
	// Ticket shows the source that the server allows this.
	Ticket string `cbor:"8,keyasint,omitempty"`
}

// Fetched says what came of a grant.
type Fetched struct {
	Grant uint64 `cbor:"1,keyasint"`
	// Pieces is how many of them the worker now has, and Bytes what crossed the network for them.
	Pieces int   `cbor:"2,keyasint,omitempty"`
	Bytes  int64 `cbor:"3,keyasint,omitempty"`
	Fault  Fault `cbor:"4,keyasint,omitempty"`
}

// Fault is what a source did wrong. A transfer that ends early without one was not its doing.
type Fault uint8

// The faults.
const (
	Unreachable Fault = 1 // it refused, stalled or broke off
	Absent      Fault = 2 // it does not have the content
	Corrupt     Fault = 3 // what it sent does not match its hash
)

// Transfer is what it took to bring inputs to workers.
type Transfer struct {
	// FromServer and FromPeers are bytes as they crossed the network.
	FromServer int64 `cbor:"1,keyasint,omitempty"`
	FromPeers  int64 `cbor:"2,keyasint,omitempty"`
	// Wait is the time for which slots stood waiting for them.
	Wait time.Duration `cbor:"3,keyasint,omitempty"`
}

// Plus is the sum of two transfers.
func (t Transfer) Plus(u Transfer) Transfer {
	return Transfer{t.FromServer + u.FromServer, t.FromPeers + u.FromPeers, t.Wait + u.Wait}
}

// Moved is a transfer of some bytes from the source of a grant.
func Moved(fromPeer bool, bytes int64) Transfer {
	if fromPeer {
		return Transfer{FromPeers: bytes}
	}
	return Transfer{FromServer: bytes}
}
