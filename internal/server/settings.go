package server

import (
	"cmp"
	"fmt"

	"sheaf/internal/cluster"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/settings"
)

// setupChange is what the flags say of the setup.
func (c *Config) setupChange() cluster.SetupChange {
	return cluster.SetupChange{Keep: c.Keep, Policy: c.Policy, Order: c.Order, ApproveWorkers: c.ApproveWorkers}
}

// recall reads the last start's settings, and changes them by what this one was given.
// The addresses are left to bind.
func (s *Server) recall() error {
	last, err := settings.Read(s.config.Dir)
	if err != nil {
		return err
	}
	c, next := &s.config, &s.settings
	*next = last
	if c.UsualFile {
		last.Config = ""
	}
	next.SetSetup(c.setupChange().To(last.Setup()))
	next.Config, next.ClusterListen = cmp.Or(c.File, last.Config), cmp.Or(c.ClusterListen, last.ClusterListen)
	s.approvalChanged = next.ApproveWorkers != last.ApproveWorkers
	if err = s.loadRules(); err == nil {
		return nil
	} else if c.Policy+c.Order+c.File == "" && last.Policy+last.Order+last.Config != "" {
		err = fmt.Errorf("%w (that is remembered from the last start: --policy, --order and --config replace it)", err)
	}
	return SetupError{err}
}

// Settings are those that the server will remember.
func (s *Server) Settings() settings.Settings { return s.settings }

// auditSettings puts a change of who may join on record. It runs before the grid's rounds do, and
// before the change is remembered.
func (s *Server) auditSettings(g *grid.Grid) error {
	if !s.approvalChanged {
		return nil
	}
	return g.DoFirst(func() error {
		g.Audit(audit.Server, "setting.change", "approve-workers", fmt.Sprint(s.settings.ApproveWorkers))
		return nil
	})
}

// ApprovesWorkers reports whether new workers wait for an administrator.
func (s *Server) ApprovesWorkers() bool { return s.rules.Load().Setup.ApproveWorkers }

// SetupError is a fault in a server's policy, job order or configuration file.
type SetupError struct{ error }

// Policy names the grid's default policy, and its job order.
func (s *Server) Policy() (name, order string) {
	r := s.rules.Load()
	return r.DefaultPolicy(), r.OrderName
}
