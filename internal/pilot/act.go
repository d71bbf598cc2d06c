package pilot

import (
	"context"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/disk"
	"sheaf/internal/pilot/fleet"
	"sheaf/internal/reach"
)

// This file submits pilots, and clears up after them.

// submit reports whether one more pilot was accepted.
func (m *manager) submit(ctx context.Context) bool {
	r := &request{Config: &m.Config, name: m.status.Add(now())}
	id, err := m.launch(ctx, r)
	if err == nil {
		m.status.Accepted(id)
		m.Log.Info("submitted a pilot", "pilot", r.name, "id", id, "tasks-waiting", m.status.Demand.Tasks)
		return true
	}
	m.status.Rejected(now(), m.Rules)
	m.unsettled, m.status.LastError = true, &Trouble{now(), "cannot submit a pilot: " + err.Error()}
	m.Log.Warn("cannot submit a pilot", "error", err, "pause", m.status.Pause(m.Rules))
	if r.token != "" {
		m.forget(ctx, r.name)
	}
	return false
}

func (m *manager) launch(ctx context.Context, r *request) (id string, err error) {
	if err := m.save(); err != nil {
		return "", err
	}
	asking, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	token, err := clientx.Of(m.Client).AddPilot(asking, clientx.PilotSpec{Name: r.name, Lifetime: client.Seconds((m.MaxWait + tokenSlack).Seconds()), Addresses: m.Addresses})
	if err != nil {
		return "", err
	}
	if reach.OnlyLoopback(token.Addresses...) && m.news("addresses", "loopback") {
		m.Log.Warn("the server has only a loopback address, so pilots on other machines cannot reach it: start it with --listen :PORT")
	}
	if r.token = token.Token; !m.EmbedToken {
		if err := disk.WriteFile(m.file(r.name, tokenSuffix), []byte(r.token+"\n")); err != nil {
			return "", err
		}
	}
	return m.System.submit(ctx, r, r.script())
}

// forget ends a pilot's token and its membership. If that fails, the server does both in time.
func (m *manager) forget(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	m.complain("cannot have the grid forget a pilot", clientx.Of(m.Client).RemovePilot(ctx, name))
}

// clearUp carries out all of an observation's actions but its submissions.
func (m *manager) clearUp(ctx context.Context, actions fleet.Actions, listed bool) {
	m.end(ctx, actions.Ended)
	for _, job := range actions.Strays {
		m.cancel(ctx, job, listed)
	}
}

// cancel ends a job. Unless that is sure to be there, it is no trouble if it cannot be.
func (m *manager) cancel(ctx context.Context, job fleet.Job, sure bool) {
	err := m.System.cancel(ctx, job)
	if err == nil {
		m.status.Cancelled(job)
	}
	if sure {
		m.complain("cannot cancel a job", err)
	} else if err != nil && m.news("unsure", job.Name) {
		m.Log.Info("the job of a pilot could not be cancelled, and may have ended already", "pilot", job.Name, "error", err)
	}
}

// end clears up after pilots.
func (m *manager) end(ctx context.Context, endings []fleet.Ending) {
	for _, e := range endings {
		if e.Lingers {
			m.cancel(ctx, fleet.Job{ID: e.ID, Name: e.Name}, e.Sure)
		}
		switch m.forget(ctx, e.Name); e.State {
		case fleet.Finished:
			m.Log.Info("a pilot has left", "pilot", e.Name, "attempts", e.Attempts)
		case fleet.Cancelled:
			m.Log.Info("cancelled a pilot", "pilot", e.Name, "reason", e.Reason)
		default:
			reason := m.explain(e.Pilot)
			m.status.LastError = &Trouble{now(), "the pilot " + e.Name + " has failed: " + reason}
			m.Log.Warn("a pilot has failed", "pilot", e.Name, "error", reason, "pause", m.status.Pause(m.Rules))
		}
	}
}

// explain adds to a failure what the pilot itself had to say.
func (m *manager) explain(p fleet.Pilot) string {
	switch words, found := lastWords(m.file(p.Name, logSuffix)); {
	case words != "":
		return p.Reason + "; its log ends: " + words
	case !found && !m.EmbedToken:
		return p.Reason + "; it wrote no log, so it never ran or cannot see " + m.Dir
	}
	return p.Reason
}
