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
	"sheaf/internal/config"
	"sheaf/internal/core"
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
	text  []byte
	since time.Time
	// fault is why the file, as it is now, is not in force.
	fault error
}

func (s *Server) configPath() string {
	return cmp.Or(s.settings.Config, filepath.Join(s.config.Dir, ConfigName))
}

// parseRules goes by the file's order before one that is remembered.
func (s *Server) parseRules(text []byte) (*rules, error) {
	file, err := config.Parse(s.configPath(), text, slices.Concat(policy.Builtin(), s.config.Extra))
	if err != nil {
		return nil, err
	} else if given := s.config.Order; given != "" && file.Order != "" && given != file.Order {
		return nil, fmt.Errorf("%s has the order %s, and the server was started with --order %s: leave out one of them", s.configPath(), file.Order, given)
	}
	r := &rules{text: text, since: time.Now()}
	r.Config, err = core.Configure(file.Policies, s.config.Policy, cmp.Or(file.Order, s.settings.Order))
	r.Layout = file.Layout
	return r, err
}

func (s *Server) loadRules() error {
	text, err := config.Read(s.configPath())
	if err != nil && (s.settings.Config != "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	r, err := s.parseRules(text)
	s.rules.Store(r)
	return err
}

// watchConfig reloads the file whenever it changes, for as long as a grid is open. One that is wrong or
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
		if errors.Is(err, fs.ErrNotExist) && len(old.text) == 0 {
			err = nil
		}
		settled := bytes.Equal(text, last)
		if last = text; !settled {
			continue
		}
		next := old
		if err == nil && !bytes.Equal(text, old.text) {
			next, err = s.parseRules(text)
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
	s.rules.Store(r)
	g.audit(theServer, "config.change", s.configPath(), "sha256 "+blob.Name(r.text))
	s.config.Log.Info("the configuration has changed", "file", s.configPath(), "order", r.OrderName, "queues", len(r.Layout.Queues))
}

// scheduler is the configuration in force.
func (g *grid) scheduler() core.Config { return g.rules.Load().Config }
