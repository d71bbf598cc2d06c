package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"sheaf/internal/cluster"
	"sheaf/internal/config"
	"sheaf/internal/core"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/settings"
	"sheaf/internal/wait"
	"sheaf/policy"
)

// This file keeps the grid in line with its configuration file.

// A change counts once the file has been the same at two looks, so that one that is being saved does not.
const lookEvery = 500 * time.Millisecond

func (s *Server) configPath() string {
	return cmp.Or(s.settings.Config, filepath.Join(s.config.Dir, settings.ConfigName))
}

// ownSetup is that of this server's settings, with some text for its file.
func (s *Server) ownSetup(text []byte) cluster.Setup {
	setup := s.settings.Setup()
	setup.File, setup.Text = s.configPath(), text
	return setup
}

// parseRules goes by the file's order before one that is remembered, and refuses one that differs
// from an order that was given.
func (s *Server) parseRules(setup cluster.Setup, given string) (*grid.Rules, error) {
	policies := policy.Builtin()
	for _, p := range s.config.Extra {
		policies = append(slices.Clip(policies), s.shield.Wrap(p))
	}
	file, err := config.Parse(setup.File, setup.Text, policies)
	if err != nil {
		return nil, err
	} else if given != "" && file.Order != "" && given != file.Order {
		return nil, fmt.Errorf("%s has the order %s, and the server was started with --order %s: leave out one of them", setup.File, file.Order, given)
	}
	r := &grid.Rules{Setup: setup, Since: time.Now(), Shield: s.shield}
	r.Config, err = core.Configure(file.Policies, r.DefaultPolicy(), cmp.Or(file.Order, setup.Order))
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
func (s *Server) watchConfig(g *grid.Grid) {
	var last []byte
	for wait.For(g.Life, lookEvery) {
		old := s.rules.Load()
		text, err := config.Read(s.configPath())
		if errors.Is(err, fs.ErrNotExist) && len(old.Setup.Text) == 0 {
			err = nil
		}
		settled := bytes.Equal(text, last)
		if last = text; !settled {
			continue
		}
		next := old
		if err == nil && !bytes.Equal(text, old.Setup.Text) {
			next, err = s.parseRules(s.ownSetup(text), s.config.Order)
		}
		if err != nil || next == old {
			s.noteFault(old, err)
		} else if g.Do(func() error { g.Enforce(next); return nil }) != nil {
			return
		}
	}
}

func (s *Server) noteFault(old *grid.Rules, fault error) {
	if fmt.Sprint(fault) != fmt.Sprint(old.Fault) {
		same := *old
		same.Fault = fault
		if s.rules.Store(&same); fault != nil {
			s.config.Log.Error("the configuration stays as it was, because the file cannot be used", "error", fault)
		}
	}
}
