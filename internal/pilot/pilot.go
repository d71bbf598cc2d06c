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
	"sheaf/internal/pilot/fleet"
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
	Worker         client.Worker
	Program, Setup string
	WorkerFlags    []string

	Log *slog.Logger
}

// keeper looks after a fleet.
type keeper struct {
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
	k := &keeper{Config: config, unsettled: true, said: map[string]string{}}
	if _, err := k.demand(ctx); err != nil {
		return err
	}
	lock, err := claim(config.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := k.adopt(); err != nil {
		return err
	}
	k.Log.Info("submitting pilots while tasks wait", "name", k.Name, "slots", k.Worker.Slots, "time-limit", k.TimeLimit, "max-pilots", k.MaxPilots)
	if len(k.Worker.Shared) == 0 {
		k.Log.Info("only jobs with a sandbox will call for pilots; for those that run in place, give --shared with the directories that pilots see")
	}
	for ctx.Err() == nil && err == nil {
		if err = k.poll(ctx); err == nil {
			select {
			case <-ctx.Done():
			case <-time.After(k.Poll):
			}
		}
	}
	return errors.Join(err, k.stop(context.WithoutCancel(ctx)))
}

// adopt takes over the pilots of an earlier run. Its pauses end, since whoever restarts it may have mended something.
func (k *keeper) adopt() (err error) {
	s, err := load(k.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.Prefix = k.Name + "-" + strings.ToLower(rand.Text()[:4]) + "-"
	case err != nil:
		return err
	case len(s.Pilots) > 0 && (s.System != k.System.String() || s.Grid != k.Grid):
		return fmt.Errorf("%s still has pilots of the kind %s for the grid %s: choose another --name, or remove it", k.Dir, s.System, s.Grid)
	case len(s.Pilots) > 0:
		k.Log.Info("adopting the pilots of an earlier run", "count", len(s.Pilots))
	}
	s.Name, s.System, s.Grid, s.Dir, s.PausedUntil = k.Name, k.System.String(), k.Grid, k.Dir, time.Time{}
	s.Slots, s.TimeLimit, s.MaxPilots = k.Worker.Slots, client.Seconds(k.TimeLimit.Seconds()), k.MaxPilots
	k.status = s
	return k.save()
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (k *keeper) save() error {
	k.status.Updated = now()
	return k.status.save()
}

// poll goes on through all trouble but the grid's refusal.
func (k *keeper) poll(ctx context.Context) error {
	o, err := k.observe(ctx)
	if refusal, _ := errors.AsType[*client.Error](err); refusal != nil && (refusal.Code == client.CodeUnauthorized || refusal.Code == client.CodeForbidden) {
		return err
	} else if ctx.Err() != nil {
		return nil
	}
	if k.complain("cannot ask the grid", err); err == nil {
		// What has been begun is finished, so that no job is left that nobody knows of.
		lasting := context.WithoutCancel(ctx)
		actions := k.decide(o)
		k.end(lasting, actions.Ended, o.Listed)
		for _, job := range actions.Strays {
			k.complain("cannot cancel a job", k.System.cancel(lasting, job))
		}
		k.unsettled = k.unsettled && !o.Listed || len(actions.Ended)+len(actions.Strays) > 0
		for n := actions.Submit; n > 0 && ctx.Err() == nil && k.submit(lasting); n-- {
			k.unsettled = true
		}
	}
	k.complain("cannot keep the pilots' files", errors.Join(k.save(), k.status.tidy()))
	return nil
}

// complain notes trouble that may last. It is logged when it begins or changes.
func (k *keeper) complain(what string, err error) {
	if err == nil {
		delete(k.said, what)
		return
	}
	k.status.LastError = &Trouble{now(), what + ": " + err.Error()}
	if k.news(what, err.Error()) {
		k.Log.Warn(what, "error", err)
	}
}

// news reports whether something has not just been said.
func (k *keeper) news(topic, text string) bool {
	before := k.said[topic]
	k.said[topic] = text
	return text != before
}

// stop leaves the running pilots to finish what there is.
func (k *keeper) stop(ctx context.Context) error {
	if o, err := k.observe(ctx); err == nil { // some may have connected since the last poll
		k.end(ctx, k.decide(o).Ended, o.Listed)
	}
	k.end(ctx, k.status.Stop(now()), true)
	if n := len(k.status.Pilots); n > 0 {
		k.Log.Info("running pilots stay until they are idle or out of time", "count", n)
	}
	return cmp.Or(k.save(), k.status.tidy())
}
