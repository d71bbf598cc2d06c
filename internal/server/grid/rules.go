package grid

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/cluster"
	"sheaf/internal/core"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/shield"
	"sheaf/policy"
)

// Rules are a configuration that is in force, or was.
type Rules struct {
	core.Config
	Setup cluster.Setup
	Since time.Time
	// Shield is around the policies that the program has added.
	Shield *shield.Shield
	// Fault is why the file, as it is now, is not in force.
	Fault error
}

// DefaultPolicy is for the jobs that name none.
func (r *Rules) DefaultPolicy() string { return cmp.Or(r.Setup.Policy, policy.Default) }

// Rules are those in force. They need no lock.
func (g *Grid) Rules() *Rules { return g.rules.Load() }

// Enforce puts rules in force, inside a round.
func (g *Grid) Enforce(r *Rules) {
	g.Core.Reconfigure(r.Config)
	was, now := g.rules.Swap(r).Setup, r.Setup
	for _, setting := range [][3]any{
		{"keep", was.Keep, now.Keep}, {"policy", was.Policy, now.Policy}, {"order", was.Order, now.Order},
		{"approve-workers", was.ApproveWorkers, now.ApproveWorkers},
	} {
		if setting[1] != setting[2] {
			g.Audit(audit.Server, "setting.change", fmt.Sprint(setting[0]), fmt.Sprint(setting[2]))
		}
	}
	if !bytes.Equal(was.Text, now.Text) {
		g.Audit(audit.Server, "config.change", now.File, "sha256 "+blob.Name(now.Text))
		g.Log.Info("the configuration has changed", "file", now.File, "order", r.OrderName, "queues", len(r.Layout.Queues))
	}
}
