package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sheaf/client"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/present"
)

const (
	settingsFile    = "settings.json"
	settingsVersion = 1
)

// settings is the file in which a server remembers how it was started. Its workers
// expect it where it was, and a forgotten flag must not shorten what it keeps.
type settings struct {
	Version   int      `json:"version"`
	Listen    string   `json:"listen"`
	Advertise []string `json:"advertise,omitempty"`
	// ClusterListen is where the server would listen for the others of a cluster.
	ClusterListen string         `json:"cluster_listen,omitempty"`
	Keep          client.Seconds `json:"keep,omitempty"`
	Policy        string         `json:"policy,omitempty"`
	Order         string         `json:"order,omitempty"`
	Config        string         `json:"config,omitempty"`
	// ApproveWorkers makes new workers wait for an administrator.
	ApproveWorkers bool `json:"approve_workers,omitempty"`
}

func (s *Server) settingsPath() string { return filepath.Join(s.config.Dir, settingsFile) }

// recall reads the last start's settings, and changes them by what this one was given.
// The addresses are left to bind.
func (s *Server) recall() error {
	last, c := &s.settings, &s.config
	given := c.Policy+c.Order+c.File != ""
	data, err := os.ReadFile(s.settingsPath())
	if err == nil {
		err = cmp.Or(json.Unmarshal(data, last), codec.CheckVersion("it", last.Version, settingsVersion))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading %s: %w", s.settingsPath(), err)
	}
	last.Version, last.Keep = settingsVersion, cmp.Or(present.Seconds(c.Keep), last.Keep)
	if c.ApproveWorkers != nil && *c.ApproveWorkers != last.ApproveWorkers {
		last.ApproveWorkers, s.approvalChanged = *c.ApproveWorkers, true
	}
	if c.Policy != "" { // which may bring its own order
		last.Policy, last.Order = c.Policy, ""
	}
	last.Order = cmp.Or(c.Order, last.Order)
	last.Config, last.ClusterListen = cmp.Or(c.File, last.Config), cmp.Or(c.ClusterListen, last.ClusterListen)
	err = s.loadRules()
	if err != nil && !given && last.Policy+last.Order+last.Config != "" {
		err = fmt.Errorf("%w (that is remembered from the last start: --policy, --order and --config replace it)", err)
	}
	if err != nil {
		return SetupError{err}
	}
	return nil
}

func (o settings) save(dir string) error {
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(dir, settingsFile), append(data, '\n'))
}

// auditSettings puts a change of who may join on record. It runs before the grid's rounds do, and
// before the change is remembered.
func (s *Server) auditSettings(g *grid) error {
	if !s.approvalChanged {
		return nil
	}
	return g.round([]event{{apply: func() error {
		g.audit(audit.Server, "setting.change", "approve-workers", fmt.Sprint(s.settings.ApproveWorkers))
		return nil
	}}})
}

// ApprovesWorkers reports whether new workers wait for an administrator.
func (s *Server) ApprovesWorkers() bool { return s.rules.Load().setup.ApproveWorkers }

// SetupError is a fault in a server's policy, job order or configuration file.
type SetupError struct{ error }

// Policy names the grid's default policy, and its job order.
func (s *Server) Policy() (name, order string) {
	r := s.rules.Load()
	return r.defaultPolicy(), r.OrderName
}
