package cluster

import (
	"cmp"
	"time"

	"sheaf/internal/trust"
	"sheaf/policy"
)

// This file has what a cluster's servers say to their leader, and its answers.

// Enlistment asks for a seat.
type Enlistment struct {
	Server Server `json:"server"`
	// Format is that of the commits that the server reads and writes.
	Format int `json:"format"`
	// External is set if the server was told of a NATS cluster.
	External bool `json:"external,omitempty"`
}

// Welcome answers an enlistment.
type Welcome struct {
	Authority *trust.Authority `json:"authority"`
	Charter   Charter          `json:"charter"`
	NATS      *External        `json:"nats,omitempty"`
}

// CheckIn tells the leader that a server is there.
type CheckIn struct {
	Server Server `json:"server"`
	// Run differs for each run of its process.
	Run string `json:"run"`
	// Revision is that of the server's charter. The answer has the leader's only if that is another.
	Revision int64 `json:"revision"`
	// Change has what the server's flags and file say that is new.
	Change SetupChange `json:"change,omitzero"`
	// Fault is why its file cannot be used.
	Fault string `json:"fault,omitempty"`
}

// CheckedIn answers a check-in.
type CheckedIn struct {
	Charter *Charter `json:"charter,omitempty"`
	// Taken is set if the change is in force. It must wait until the cluster has the grid's state.
	Taken bool `json:"taken,omitempty"`
}

// SetupChange is what a server's flags and file say. What is zero in it stays as it was.
type SetupChange struct {
	Keep           time.Duration `json:"keep,omitempty"`
	Policy         string        `json:"policy,omitempty"`
	Order          string        `json:"order,omitempty"`
	ApproveWorkers *bool         `json:"approve_workers,omitempty"`
	// Text counts only with a File.
	File string `json:"file,omitempty"`
	Text []byte `json:"text,omitempty"`
}

// To applies the change.
func (c SetupChange) To(s Setup) Setup {
	if c.Policy != "" && c.Policy != cmp.Or(s.Policy, policy.Default) { // which may bring its own order
		s.Order = ""
	}
	s.Policy = cmp.Or(c.Policy, s.Policy)
	if s.Keep, s.Order = cmp.Or(c.Keep, s.Keep), cmp.Or(c.Order, s.Order); c.ApproveWorkers != nil {
		s.ApproveWorkers = *c.ApproveWorkers
	}
	if c.File != "" {
		s.File, s.Text = c.File, c.Text
	}
	return s
}
