package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/cluster"
	"sheaf/internal/config"
	"sheaf/internal/core"
	"sheaf/internal/server/audit"
	"sheaf/policy"
)

// This file keeps the grid in line with its configuration file.

// ConfigName is that of the file in a server's directory, which it reads unless it is given another.
const ConfigName = "config.yaml"

// A change counts once the file has been the same at two looks, so that one that is being saved does not.
const lookEvery = 500 * time.Millisecond

// rules are a configuration that is in force, or was.
type rules struct {
	core.Config
	setup cluster.Setup
	since time.Time
	// fault is why the file, as it is now, is not in force.
	fault error
}

// defaultPolicy is for the jobs that name none.
func (r *rules) defaultPolicy() string { return cmp.Or(r.setup.Policy, policy.Default) }

func (s *Server) configPath() string {
	return cmp.Or(s.settings.Config, filepath.Join(s.config.Dir, ConfigName))
}

// ownSetup is that of this server's settings, with some text for its file.
func (s *Server) ownSetup(text []byte) cluster.Setup {
	o := &s.settings
	return cluster.Setup{Keep: o.Keep.Duration(), Policy: o.Policy, Order: o.Order, ApproveWorkers: o.ApproveWorkers, File: s.configPath(), Text: text}
}

// parseRules goes by the file's order before one that is remembered, and refuses one that differs
// from an order that was given.
func (s *Server) parseRules(setup cluster.Setup, given string) (*rules, error) {
	file, err := config.Parse(setup.File, setup.Text, slices.Concat(policy.Builtin(), s.config.Extra))
	if err != nil {
		return nil, err
	} else if given != "" && file.Order != "" && given != file.Order {
		return nil, fmt.Errorf("%s has the order %s, and the server was started with --order %s: leave out one of them", setup.File, file.Order, given)
	}
	r := &rules{setup: setup, since: time.Now()}
	r.Config, err = core.Configure(file.Policies, r.defaultPolicy(), cmp.Or(file.Order, setup.Order))
	r.Layout = file.Layout
	return r, err
}

func (s *Server) loadRules() error {
	text, err := config.Read(s.configPath())
	if err != nil && (s.settings.Config != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	r, err := s.parseRules(s.ownSetup(text), s.config.Order)
	s.rules.Store(r)
	return err
}

// watchConfig reloads a lone server's file whenever it changes, for as long as a grid is open. One that is wrong or
// gone changes nothing.
func (s *Server) watchConfig(ctx context.Context, g *grid) {
	var last []byte
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		old := s.rules.Load()
		text, err := config.Read(s.configPath())
		if errors.Is(err, fs.ErrNotExist) && len(old.setup.Text) == 0 {
			err = nil
		}
		settled := bytes.Equal(text, last)
		if last = text; !settled {
			continue
		}
		next := old
		if err == nil && !bytes.Equal(text, old.setup.Text) {
			next, err = s.parseRules(s.ownSetup(text), s.config.Order)
		}
		if err != nil || next == old {
			s.noteFault(old, err)
		} else if g.do(func() error { s.enforce(g, next); return nil }) != nil {
			return
		}
	}
}

func (s *Server) noteFault(old *rules, fault error) {
	if fmt.Sprint(fault) != fmt.Sprint(old.fault) {
		same := *old
		same.fault = fault
		if s.rules.Store(&same); fault != nil {
			s.config.Log.Error("the configuration stays as it was, because the file cannot be used", "error", fault)
		}
	}
}

// enforce puts rules in force, inside a round.
func (s *Server) enforce(g *grid, r *rules) {
	g.core.Reconfigure(r.Config)
	was, now := s.rules.Swap(r).setup, r.setup
	for _, setting := range [][3]any{
		{"keep", was.Keep, now.Keep}, {"policy", was.Policy, now.Policy}, {"order", was.Order, now.Order},
		{"approve-workers", was.ApproveWorkers, now.ApproveWorkers},
	} {
		if setting[1] != setting[2] {
			g.audit(audit.Server, "setting.change", fmt.Sprint(setting[0]), fmt.Sprint(setting[2]))
		}
	}
	if !bytes.Equal(was.Text, now.Text) {
		g.audit(audit.Server, "config.change", now.File, "sha256 "+blob.Name(now.Text))
		s.config.Log.Info("the configuration has changed", "file", now.File, "order", r.OrderName, "queues", len(r.Layout.Queues))
	}
}

// scheduler is the configuration in force.
func (g *grid) scheduler() core.Config { return g.rules.Load().Config }
