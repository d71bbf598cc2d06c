package cluster

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/trust"
)

const (
	// SeatFile is the name of the file in a server's directory.
	SeatFile    = "cluster.json"
	seatVersion = 1
)

// Seat is the file by which a server's directory belongs to a cluster.
type Seat struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Authority is the grid's, without which a server that does not lead could not prove itself.
	Authority *trust.Authority `json:"authority"`
	Charter   Charter          `json:"charter"`
	Stage     Stage            `json:"stage,omitempty"`
	// RouteListen is where the embedded NATS server listens, unless NATS is set.
	RouteListen string    `json:"route_listen,omitempty"`
	NATS        *External `json:"nats,omitempty"`
	// Config is the hash of this server's configuration file when the cluster last took it. The
	// cluster takes it again only once it has changed.
	Config string `json:"config,omitempty"`
}

// Stage is how far the first server is in moving its state into the cluster. The words are stored.
type Stage string

// The stages.
const (
	// Alone is that of a server that still serves from a journal of its own.
	Alone Stage = "alone"
	// Moving is that of one that never will again, since the cluster may have its state already.
	Moving Stage = "moving"
	// Joined is that of all others.
	Joined Stage = ""
)

// ReadSeat returns nil for a directory that belongs to no cluster.
func ReadSeat(dir string) (*Seat, error) {
	path, seat := filepath.Join(dir, SeatFile), &Seat{}
	remedy := "move " + dir + " aside, and join the cluster again with --join"
	err := disk.ReadJSON(path, seatVersion, seat, remedy)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err = cmp.Or(codec.CheckVersion(path, seat.Charter.Version, charterVersion), err); err != nil {
		return nil, err
	} else if _, listed := seat.Charter.Find(seat.ID); seat.Authority == nil || !listed {
		return nil, disk.Damaged(path, errors.New("it lacks the grid's authority, or this server's place"), remedy)
	}
	return seat, nil
}

// Save writes the file.
func (s Seat) Save(dir string) error {
	s.Version = seatVersion
	return disk.WriteJSON(filepath.Join(dir, SeatFile), s)
}

// Learn takes a charter that is later than the seat's own.
func (s *Seat) Learn(c Charter) {
	if c.Revision > s.Charter.Revision {
		s.Charter = c
	}
}

// Self is this server in the charter.
func (s Seat) Self() Server {
	self, _ := s.Charter.Find(s.ID)
	return self
}
