// Package cluster lets several servers keep one grid: it has who they are, the NATS cluster that
// replicates their journal and blobs, and the wait for the leader's lease.
package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/journal"
	"sheaf/internal/replica"
)

const (
	charterVersion = 1
	// maxServers bounds those that share an external NATS cluster.
	maxServers = 7
	// maxRemoved is how many removed servers are remembered, to be kept out.
	maxRemoved = 100
	// MaxConfig bounds the configuration file, which the charter holds.
	MaxConfig = journal.MaxCharter - 64<<10
)

// Charter is what a cluster's servers agree on. The leader keeps it in the journal, and each server
// has a copy. It is never changed in place.
type Charter struct {
	Version int `json:"version" cbor:"1,keyasint"`
	// Revision rises with each change.
	Revision int64    `json:"revision" cbor:"2,keyasint"`
	Servers  []Server `json:"servers" cbor:"3,keyasint"`
	// Removed has the ids of servers that no longer belong, the latest last.
	Removed []string `json:"removed,omitempty" cbor:"4,keyasint,omitempty"`
	// Formed is set once the servers are enough for their NATS cluster to start. Until then the first
	// serves alone.
	Formed bool `json:"formed,omitempty" cbor:"5,keyasint,omitempty"`
	// External says that the NATS cluster is not their own.
	External bool  `json:"external,omitempty" cbor:"6,keyasint,omitempty"`
	Setup    Setup `json:"setup" cbor:"7,keyasint"`
	// ID names the NATS cluster and the streams, which keeps the servers of a grid from before a restore apart.
	ID string `json:"id" cbor:"8,keyasint"`
}

// Server is one of a cluster.
type Server struct {
	// ID is made when a directory first joins. It is also the name of the embedded NATS server.
	ID string `json:"id" cbor:"1,keyasint"`
	// Addresses are those of its API, and Route that of its NATS server.
	Addresses []string `json:"addresses" cbor:"2,keyasint"`
	Route     string   `json:"route,omitempty" cbor:"3,keyasint,omitempty"`
	// Host and UID tell where it runs and as whom, as a worker's machine does.
	Host string `json:"host" cbor:"4,keyasint"`
	UID  string `json:"uid" cbor:"5,keyasint"`
	// Unreachable is set if it is up, and the leader gets no answer at its Addresses.
	Unreachable bool `json:"unreachable,omitempty" cbor:"6,keyasint,omitempty"`
}

// Name is how people know a server.
func (s Server) Name() string { return cmp.Or(s.Addresses...) }

// Setup is what must stay the same when another server takes the lead.
type Setup struct {
	Keep           time.Duration `json:"keep,omitempty" cbor:"1,keyasint,omitempty"`
	Policy         string        `json:"policy,omitempty" cbor:"2,keyasint,omitempty"`
	Order          string        `json:"order,omitempty" cbor:"3,keyasint,omitempty"`
	ApproveWorkers bool          `json:"approve_workers,omitempty" cbor:"4,keyasint,omitempty"`
	// Text is the configuration file's, and File says where that was.
	File string `json:"file,omitempty" cbor:"5,keyasint,omitempty"`
	Text []byte `json:"text,omitempty" cbor:"6,keyasint,omitempty"`
}

// NewID is for a server or a cluster.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// NewCharter is that of a server that is still alone.
func NewCharter(first Server, external bool) Charter {
	return Charter{Version: charterVersion, ID: NewID(), Revision: 1, Servers: []Server{first}, External: external, Formed: external}
}

// Encode gives the charter as the journal stores it.
func (c Charter) Encode() ([]byte, error) {
	if len(c.Setup.Text) > MaxConfig {
		return nil, fmt.Errorf("%s is over a cluster's limit of %d KiB", c.Setup.File, MaxConfig>>10)
	}
	return codec.Marshal(c), nil
}

// DecodeCharter reads a charter from the journal.
func DecodeCharter(data []byte) (c Charter, err error) {
	err = codec.Unmarshal(data, &c)
	return c, cmp.Or(codec.CheckVersion("the cluster's charter", c.Version, charterVersion), err)
}

// Find returns the server with an id, or with an address.
func (c Charter) Find(key string) (Server, bool) {
	for _, s := range c.Servers {
		if s.ID == key || slices.Contains(s.Addresses, key) {
			return s, true
		}
	}
	return Server{}, false
}

// Addresses are those of all the servers.
func (c Charter) Addresses() (addresses []string) {
	for _, s := range c.Servers {
		addresses = append(addresses, s.Addresses...)
	}
	return addresses
}

// Needs says what it takes for the cluster to work.
func (c Charter) Needs() string {
	if c.External {
		return "most of its NATS servers must be up"
	}
	var routes []string
	for _, s := range c.Servers {
		routes = append(routes, s.Route)
	}
	return "its servers must reach each other at " + strings.Join(routes, ", ")
}

// Wanted is how many more servers the embedded NATS cluster needs to be whole.
func (c Charter) Wanted() int {
	if c.External {
		return 0
	}
	return replica.Copies - len(c.Servers)
}

// Put adds a server, or replaces what is known of it.
func (c Charter) Put(s Server) Charter {
	c.Servers = slices.Clone(c.Servers)
	if i := slices.IndexFunc(c.Servers, func(old Server) bool { return old.ID == s.ID }); i >= 0 {
		c.Servers[i] = s
	} else {
		c.Servers = append(c.Servers, s)
	}
	c.Formed = c.Formed || c.Wanted() == 0
	return c
}

// Admit adds a new server. It takes the place of one that had its address or, if the cluster is
// full, of the only one that is lost. That one is returned.
func (c Charter) Admit(s Server, lost func(Server) bool) (_ Charter, replaced *Server, err error) {
	if _, again := c.Find(s.ID); again {
		return c.Put(s), nil, nil
	} else if slices.Contains(c.Removed, s.ID) {
		return c, nil, ErrRemoved
	}
	full := c.External && len(c.Servers) == maxServers || !c.External && c.Wanted() == 0
	if old, taken := c.Find(s.Name()); taken && !lost(old) {
		return c, nil, fmt.Errorf("the server at %s is still up: give this one an address of its own", s.Name())
	} else if taken {
		replaced = &old
	} else if gone := slices.DeleteFunc(slices.Clone(c.Servers), func(s Server) bool { return !lost(s) }); full && len(gone) == 1 {
		replaced = &gone[0]
	} else if full {
		return c, nil, fmt.Errorf("the cluster has its %d servers: make room with `sheaf server remove`", len(c.Servers))
	}
	if replaced != nil {
		c = c.Remove(replaced.ID)
	}
	return c.Put(s), replaced, nil
}

// ErrRemoved is the answer to a server that no longer belongs.
var ErrRemoved = errors.New("this server has been removed from its cluster, or replaced")

// Remove takes a server out for good.
func (c Charter) Remove(id string) Charter {
	c.Servers = slices.DeleteFunc(slices.Clone(c.Servers), func(s Server) bool { return s.ID == id })
	c.Removed = append(slices.Clone(c.Removed[max(0, len(c.Removed)+1-maxRemoved):]), id)
	return c
}
