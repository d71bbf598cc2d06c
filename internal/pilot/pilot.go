// Package pilot submits workers to a batch system while tasks wait for them. A pilot is one such
// batch job, and those of one shape are a fleet.
//
// The decisions are in package fleet. This is the shell around them: the batch system's programs,
// the grid's API and a directory.
package pilot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/pilot/fleet"
	"sheaf/internal/refusal"
)

const (
	// gridPatience is how long a request to the grid may take.
	gridPatience = 30 * time.Second
	// tokenSlack is how much longer a token holds than its pilot may wait in the queue.
	tokenSlack = time.Hour
)

// Config describes a fleet.
type Config struct {
	Name string
	// Dir is the fleet's own. Its pilots must see it, unless their scripts embed their tokens.
	Dir        string
	EmbedToken bool
	System     System
	Client     *client.Client
	// Grid names the client's login, and Addresses replace the server's own in tokens.
	Grid      string
	Addresses []string
	fleet.Rules

	// TimeLimit is that of a pilot's job, and WorkingTime the part of it that tasks can count on.
	TimeLimit, WorkingTime time.Duration
	// Worker is what each offers, which it does when Program is given WorkerFlags. Setup is shell that runs before.
	Worker         clientx.ProspectiveWorker
	Program, Setup string
	WorkerFlags    []string

	Log *slog.Logger
}

// manager looks after a fleet.
type manager struct {
	Config
	status Status
	// sample is the pilot that was last seen connected, or nil. It shows what the others will measure.
	sample *client.Worker
	// unsettled is set while the batch system may have a job that is no longer a pilot's.
	unsettled bool
	// said has what was last logged of each topic, so that nothing is repeated at every poll.
	said map[string]string
}

// Run submits pilots until ctx ends, and then cancels those that have yet to connect. It fails if the
// grid refuses it, or cannot be reached at the start.
func Run(ctx context.Context, config Config) error {
	m := &manager{Config: config, unsettled: true, said: map[string]string{}}
	if _, err := m.demand(ctx); err != nil {
		return err
	}
	lock, err := claim(config.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := m.adopt(); err != nil {
		return err
	}
	m.Log.Info("submitting pilots while tasks wait", "name", m.Name, "slots", m.Worker.Slots, "time-limit", m.TimeLimit, "max-pilots", m.MaxPilots)
	if len(m.Worker.Shared) == 0 {
		m.Log.Info("only jobs with a sandbox will call for pilots; for those that run in place, give --shared with the directories that pilots see")
	}
	for ctx.Err() == nil && err == nil {
		if err = m.poll(ctx); err == nil {
			select {
			case <-ctx.Done():
			case <-time.After(m.Poll):
			}
		}
	}
	return errors.Join(err, m.stop(context.WithoutCancel(ctx)))
}

// adopt takes over the pilots of an earlier run. Its pauses end, since whoever restarts it may have mended something.
func (m *manager) adopt() (err error) {
	s, err := load(m.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.Prefix = m.Name + "-" + strings.ToLower(rand.Text()[:4]) + "-"
	case err != nil:
		return err
	case len(s.Pilots) > 0 && (s.System != m.System.String() || s.Grid != m.Grid):
		return fmt.Errorf("%s still has pilots of the kind %s for the grid %s: choose another --name, or remove it", m.Dir, s.System, s.Grid)
	case len(s.Pilots) > 0:
		m.Log.Info("adopting the pilots of an earlier run", "count", len(s.Pilots))
	}
	s.Name, s.System, s.Grid, s.Dir, s.PausedUntil = m.Name, m.System.String(), m.Grid, m.Dir, time.Time{}
	s.Slots, s.TimeLimit, s.MaxPilots = m.Worker.Slots, client.Seconds(m.TimeLimit.Seconds()), m.MaxPilots
	m.status = s
	return m.save()
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (m *manager) save() error {
	m.status.Updated = now()
	return m.status.save()
}

// poll goes on through all trouble but the grid's refusal.
func (m *manager) poll(ctx context.Context) error {
	o, err := m.observe(ctx)
	if code := refusal.Code(err); code == client.CodeUnauthorized || code == client.CodeForbidden {
		return err
	} else if ctx.Err() != nil {
		return nil
	}
	if m.complain("cannot ask the grid", err); err == nil {
		// What has been begun is finished, so that no job is left that nobody knows of.
		lasting := context.WithoutCancel(ctx)
		actions := m.decide(o)
		m.clearUp(lasting, actions, o.Listed)
		m.unsettled = m.unsettled && !o.Listed || len(actions.Ended)+len(actions.Strays) > 0
		for n := actions.Submit; n > 0 && ctx.Err() == nil && m.submit(lasting); n-- {
			m.unsettled = true
		}
	}
	m.complain("cannot keep the pilots' files", errors.Join(m.save(), m.status.tidy()))
	return nil
}

// complain notes trouble that may last. It is logged when it begins or changes.
func (m *manager) complain(what string, err error) {
	if err == nil {
		delete(m.said, what)
		return
	}
	m.status.LastError = &Trouble{now(), what + ": " + err.Error()}
	if m.news(what, err.Error()) {
		m.Log.Warn(what, "error", err)
	}
}

// news reports whether something has not just been said.
func (m *manager) news(topic, text string) bool {
	before := m.said[topic]
	m.said[topic] = text
	return text != before
}

// stop leaves the running pilots to finish what there is.
func (m *manager) stop(ctx context.Context) error {
	if o, err := m.observe(ctx); err == nil { // some may have connected since the last poll
		m.clearUp(ctx, m.decide(o), o.Listed)
	}
	m.end(ctx, m.status.Stop(now()))
	if n := len(m.status.Pilots); n > 0 {
		m.Log.Info("running pilots stay until they are idle or out of time", "count", n)
	}
	return cmp.Or(m.save(), m.status.tidy())
}
