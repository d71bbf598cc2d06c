package pilot

import (
	"context"

	"sheaf/client"
	"sheaf/internal/disk"
	"sheaf/internal/pilot/fleet"
	"sheaf/internal/reach"
)

// This file submits pilots, and clears up after them.

// submit reports whether one more pilot was accepted.
func (k *keeper) submit(ctx context.Context) bool {
	r := &request{Config: &k.Config, name: k.status.Add(now())}
	id, err := k.launch(ctx, r)
	if err == nil {
		k.status.Accepted(id)
		k.Log.Info("submitted a pilot", "pilot", r.name, "id", id, "tasks-waiting", k.status.Demand.Tasks)
		return true
	}
	k.status.Rejected(now(), k.Rules)
	k.unsettled, k.status.LastError = true, &Trouble{now(), "cannot submit a pilot: " + err.Error()}
	k.Log.Warn("cannot submit a pilot", "error", err, "pause", k.status.Pause(k.Rules))
	if r.token != "" {
		k.forget(ctx, r.name)
	}
	return false
}

func (k *keeper) launch(ctx context.Context, r *request) (id string, err error) {
	if err := k.save(); err != nil {
		return "", err
	}
	asking, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	token, err := k.Client.AddPilot(asking, client.PilotSpec{Name: r.name, Lifetime: client.Seconds((k.MaxWait + tokenSlack).Seconds()), Addresses: k.Addresses})
	if err != nil {
		return "", err
	}
	if reach.OnlyLoopback(token.Addresses...) && k.news("addresses", "loopback") {
		k.Log.Warn("the server has only a loopback address, so pilots on other machines cannot reach it: start it with --listen :PORT")
	}
	if r.token = token.Token; !k.EmbedToken {
		if err := disk.WriteFile(k.file(r.name, tokenSuffix), []byte(r.token+"\n")); err != nil {
			return "", err
		}
	}
	return k.System.submit(ctx, r, r.script())
}

// forget ends a pilot's token and its membership. If that fails, the server does both in time.
func (k *keeper) forget(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	k.complain("cannot have the grid forget a pilot", k.Client.RemovePilot(ctx, name))
}

// end clears up after pilots. Unless their jobs are known to be there, it is no trouble if those cannot be cancelled.
func (k *keeper) end(ctx context.Context, endings []fleet.Ending, known bool) {
	for _, e := range endings {
		if e.Cancel {
			if err := k.System.cancel(ctx, fleet.Job{ID: e.ID, Name: e.Name}); known {
				k.complain("cannot cancel a job", err)
			} else if err != nil {
				k.Log.Info("the job of a pilot could not be cancelled, and may have ended already", "pilot", e.Name, "error", err)
			}
		}
		switch k.forget(ctx, e.Name); e.State {
		case fleet.Finished:
			k.Log.Info("a pilot has left", "pilot", e.Name, "attempts", e.Attempts)
		case fleet.Cancelled:
			k.Log.Info("cancelled a pilot", "pilot", e.Name, "reason", e.Reason)
		default:
			reason := k.explain(e.Pilot)
			k.status.LastError = &Trouble{now(), "the pilot " + e.Name + " has failed: " + reason}
			k.Log.Warn("a pilot has failed", "pilot", e.Name, "error", reason, "pause", k.status.Pause(k.Rules))
		}
	}
}

// explain adds to a failure what the pilot itself had to say.
func (k *keeper) explain(p fleet.Pilot) string {
	switch words, found := lastWords(k.file(p.Name, logSuffix)); {
	case words != "":
		return p.Reason + "; its log ends: " + words
	case !found && !k.EmbedToken:
		return p.Reason + "; it wrote no log, so it never ran or cannot see " + k.Dir
	}
	return p.Reason
}
