package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/cluster"
	"sheaf/internal/config"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/wait"
)

// This file has a cluster's server tell the leader that it is there and what its administrator has
// changed, and learn the charter.

const (
	checkInEvery = time.Second
	// lostAfter is how long a server may be silent.
	lostAfter = 5 * time.Second
)

// visitor is the state of the routine that checks in.
type visitor struct {
	*member
	// flags are those of this start, until the cluster has taken them.
	flags cluster.SetupChange
	run   string
	// lastText is the file's at the last look.
	lastText          []byte
	absence, fileLost complaints
}

func (m *member) checkInRegularly() {
	log := m.config.Log
	v := &visitor{member: m, run: cluster.NewID(), absence: complaints{warn: log.Warn, after: lostAfter}, fileLost: complaints{warn: log.Error}}
	if m.seat.Load().Stage != cluster.Alone { // which has put them in force itself
		v.flags = m.config.setupChange()
	}
	for ok := true; ok; ok = wait.For(m.life, checkInEvery) {
		if err := v.checkIn(); m.life.Err() == nil {
			v.absence.about("cannot reach a server that leads", err)
		}
	}
	m.api.Close()
}

func (v *visitor) checkIn() error {
	seat := v.seat.Load()
	report := cluster.CheckIn{Server: v.introduce(*seat), Run: v.run, Revision: seat.Charter.Revision, Change: v.flags}
	if seat.Stage == cluster.Joined {
		err := v.addFile(seat, &report.Change)
		if v.fileLost.about("the configuration stays as it was, because the file cannot be used", err); err != nil {
			report.Fault = err.Error()
		}
	}
	answer, err := rest.Call[cluster.CheckedIn](v.life, v.api, rest.Request{Method: http.MethodPut, Path: v.path(), JSON: report})
	switch code := refusal.Code(err); {
	case code == client.CodeNotFound:
		v.stop(v.errRemoved())
	case code == client.CodeConflict:
		v.stop(err)
	case code == client.CodeInvalid && report.Change.File == "":
		v.stop(SetupError{err})
	}
	if err != nil {
		return err
	}
	if answer.Charter != nil {
		if self, _ := answer.Charter.Find(v.id); self.Unreachable {
			v.config.Log.Error("the leader cannot reach this server, and nor could anybody if it led: mend --advertise, or the firewall", "addresses", self.Addresses)
		}
	}
	return v.update(func(seat *cluster.Seat) error {
		if answer.Charter != nil {
			seat.Learn(*answer.Charter)
		}
		if answer.Taken {
			if v.flags = (cluster.SetupChange{}); report.Change.File != "" {
				seat.Config = blob.Name(report.Change.Text)
			}
		}
		return nil
	})
}

// addFile adds the configuration file to a change if it differs from when the cluster last took it,
// and has been the same at two looks. A server need not have one.
func (v *visitor) addFile(seat *cluster.Seat, change *cluster.SetupChange) error {
	text, err := config.Read(v.configPath())
	settled := bytes.Equal(text, v.lastText)
	if v.lastText = text; errors.Is(err, fs.ErrNotExist) && v.settings.Config == "" {
		return nil
	} else if err != nil || !settled || blob.Name(text) == seat.Config {
		return err
	}
	next := *change
	next.File, next.Text = placeOf(v.configPath(), seat.Self()), text
	charter := seat.Charter
	charter.Setup = next.To(charter.Setup)
	if _, err := charter.Encode(); err != nil {
		return err
	} else if _, err := v.parseRules(charter.Setup, next.Order); err != nil {
		return err
	}
	*change = next
	return nil
}

func placeOf(path string, s cluster.Server) string { return fmt.Sprintf("%s on %s", path, s.Name()) }

// heard is a server's last check-in.
type heard struct {
	at    time.Time
	fault string
	// run is that of its process, earlier the one before, and copied one that has run beside another.
	run, earlier, copied string
	// reached has the addresses at which it has been seen to answer.
	reached []string
}

// hear notes a check-in. It refuses the later of two processes that take turns under one id.
func (m *member) hear(report cluster.CheckIn) (reached bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.heard[report.Server.ID]
	switch run := report.Run; run {
	case "", h.run:
	case h.copied:
		return false, refusal.New(client.CodeConflict, "another server runs from a copy of this one's directory: a new server needs a blank one, and --join")
	case h.earlier:
		h.run, h.earlier, h.copied = run, "", h.run
	default:
		h.run, h.earlier = run, h.run
	}
	h.at, h.fault = time.Now(), report.Fault
	m.heard[report.Server.ID] = h
	return report.Server.ID == m.id || slices.Equal(h.reached, report.Server.Addresses), nil
}

// reach reports whether a server answers at the addresses that it gives out.
func (m *member) reach(ctx context.Context, s cluster.Server) bool {
	if m.authority.Pin().Answering(ctx, s.Addresses, s.ID) == "" {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.heard[s.ID]
	h.reached = s.Addresses
	m.heard[s.ID] = h
	return true
}

// silence is how long a server has not checked in with this one, and whether it ever has in this term.
func (m *member) silence(s cluster.Server) (_ time.Duration, ever bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.ID == m.id {
		return 0, true
	} else if h, ok := m.heard[s.ID]; ok {
		return time.Since(h.at), true
	}
	return time.Since(m.listening), false
}

func (m *member) lost(s cluster.Server) bool {
	silence, _ := m.silence(s)
	return silence > lostAfter
}

// configFault is why some server's file is not in force.
func (m *member) configFault() string {
	for _, s := range m.charter().Servers {
		m.mu.Lock()
		fault := m.heard[s.ID].fault
		if m.mu.Unlock(); fault != "" && !m.lost(s) {
			return fault
		}
	}
	return ""
}

// awaitWord waits until each server has either checked in after now, or is lost.
func (m *member) awaitWord(ctx context.Context) {
	began := time.Now()
	for _, s := range m.charter().Servers {
		for {
			silence, ever := m.silence(s)
			if ever && silence <= time.Since(began) || silence > lostAfter || !wait.For(ctx, checkInEvery/10) {
				break
			}
		}
	}
}
