package jobcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/broker/market"
	"sheaf/internal/cli/brokercmd"
	"sheaf/internal/console"
	"sheaf/internal/home"
	"sheaf/internal/spec"
)

const (
	// probeTimeout is how long a provider may take to show that it is alive, and probeEvery how often it is asked.
	probeTimeout = 5 * time.Second
	probeEvery   = time.Second
)

// brokerage takes one plan to a provider, by way of a broker.
type brokerage struct {
	*app
	broker      *broker.Client
	plan        *plan
	application market.Application
	timeout     time.Duration
	quiet       bool
	// letDowns say what went wrong at each of application.Tried.
	letDowns []string
}

// site is a provider that a broker has offered, reached with the user's own login.
type site struct {
	*broker.Match
	name   string
	login  home.Login
	client *client.Client
}

func (a *app) newBrokerage(f *brokerFlags, p *plan, quiet bool) (b *brokerage, err error) {
	b = &brokerage{app: a, plan: p, quiet: quiet, timeout: cmp.Or(time.Duration(f.timeout), defaultProviderTimeout)}
	if b.application, err = f.application(p); err != nil {
		return nil, err
	}
	b.broker, err = brokercmd.OpenAsUser(f.broker)
	a.Graceful.Store(true) // to leave the queue
	return b, err
}

// passOver keeps the broker from offering a provider again.
func (b *brokerage) passOver(s *site, why string) {
	b.application.Tried = append(b.application.Tried, s.Grid)
	b.letDowns = append(b.letDowns, fmt.Sprintf("  %s: %s", s.name, console.Inert(why)))
}

// abandon gives an offer back, and passes its provider over.
func (b *brokerage) abandon(ctx context.Context, s *site, why string) {
	s.Close(ctx, false)
	s.client.Close()
	b.Warn("passing over %s: %s", s.name, why)
	b.passOver(s, why)
}

// find returns a provider that answers, and admits the user. Nothing of the job has been sent to it.
func (b *brokerage) find(ctx context.Context) (*site, error) {
	for {
		logins, err := brokercmd.LoginsByGrid()
		if err != nil {
			return nil, err
		}
		b.application.Grids = slices.Sorted(maps.Keys(logins))
		match, err := b.broker.Apply(ctx, b.application, b.tellWaiting())
		b.Status("")
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == client.CodeConflict {
			heading, others, _ := strings.Cut(refusal.Message, "\n")
			return nil, errors.New(strings.Join(slices.Concat([]string{heading}, b.letDowns, []string{others}), "\n"))
		} else if err != nil {
			return nil, err
		}
		// A broker only names a grid. Its address, and the proof that it is that grid, are the login's.
		s := &site{Match: match, name: console.Inert(match.Provider), login: logins[match.Grid]}
		if s.login.Token == "" || slices.Contains(b.application.Tried, s.Grid) {
			match.Close(ctx, false)
			return nil, fmt.Errorf("the broker chose %s, which is none of the grids that it was asked about, so nothing was sent there: tell its owner", s.name)
		}
		if s.client, err = client.New(s.login.Token); err != nil {
			return nil, err
		}
		if err = s.probe(ctx); err == nil {
			return s, nil
		} else if ctx.Err() != nil {
			match.Close(ctx, false)
			return nil, err
		}
		b.abandon(ctx, s, err.Error())
	}
}

// tellWaiting returns what tells the user why an application waits, saying each thing once.
func (b *brokerage) tellWaiting() func(market.Standing, error) {
	said, away := map[string]bool{}, false
	return func(s market.Standing, err error) {
		if err != nil && !away {
			b.Warn("%v; waiting for it to come back", err)
		}
		if away = err != nil; away || b.quiet || s.Checking {
			return
		}
		what := "waiting in the broker's queue for room at " + strings.Join(s.For, ", ")
		if len(s.For) == 0 {
			what = "no provider suits any longer; waiting a minute for one to return"
		}
		for _, news := range append([]string{what}, s.Hints...) {
			if !said[news] {
				said[news] = true
				b.Note("%s", console.Inert(news))
			}
		}
		b.Status(b.Err.Paint(console.Dim, fmt.Sprintf("number %d in the queue", s.Position)))
	}
}

func (s *site) probe(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, probeTimeout)
	defer stop()
	_, err := s.client.Whoami(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: it does not answer", client.ErrUnreachable)
	}
	return err
}

// fallsSilent returns true once the provider has not answered for some time, or false when ctx ends. That
// goes by the user's own connection, so it needs no broker, and no broker can take a job from a live provider.
func (s *site) fallsSilent(ctx context.Context, timeout time.Duration) bool {
	for heard := time.Now(); ; {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(probeEvery, timeout)):
		}
		if err := s.probe(ctx); !errors.Is(err, client.ErrUnreachable) {
			heard = time.Now()
		} else if time.Since(heard) >= timeout {
			return true
		}
	}
}

// place submits the plan to the first provider that takes it, beginning with s unless that is nil.
func (b *brokerage) place(ctx context.Context, s *site) (_ *site, jobs []client.Job, err error) {
	for ; ; s = nil {
		if s == nil {
			if s, err = b.find(ctx); err != nil {
				return nil, nil, err
			}
		}
		b.Grid = s.login.Grid
		b.tellChoice(s)
		jobs, why, err := b.submitAt(ctx, s)
		if why != "" {
			b.abandon(ctx, s, why)
			continue
		}
		s.Close(ctx, err == nil)
		return s, jobs, err
	}
}

func (b *brokerage) tellChoice(s *site) {
	if b.quiet {
		return
	}
	choice := "the broker chose " + s.name
	if s.name != s.login.Grid {
		choice += " (--grid " + s.login.Grid + ")"
	}
	if s.Cost > 0 {
		choice += ", at a cost of about " + market.Roughly(s.Cost)
	}
	b.Note("%s: %s", choice, console.Inert(s.Reason))
	if s.Needs != b.application.Needs {
		b.Note("it went by what %s needed before (%s), but the job reserves only what its own flags say", b.application.Type, s.Needs)
	}
}

// submitAt returns the jobs, or an error, or why another provider should be tried.
func (b *brokerage) submitAt(ctx context.Context, s *site) (jobs []client.Job, why string, err error) {
	watched, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		s.fallsSilent(watched, b.timeout)
		stop()
	}()
	jobs, err = b.submitTo(watched, s.client, b.plan, b.quiet)
	refusal, refused := errors.AsType[*client.Error](err)
	_, early := errors.AsType[unsent](err)
	lost := errors.Is(err, client.ErrUnreachable) || watched.Err() != nil
	switch {
	case ctx.Err() != nil:
	case err == nil:
		why, err = b.takeBack(ctx, s, jobs)
	case lost && early:
		why = "it was lost while the inputs were being sent"
	case lost:
		why = "it was lost during the submission, and may have accepted the job: see `sheaf status" + b.GridFlag() + "`"
		if b.plan.onLost() != spec.Rerun {
			return nil, "", lostProvider{fmt.Errorf("%s: %s before you submit it again", s.name, why)}
		}
	case refused && refusal.Code != client.CodeInvalid && refusal.Code != client.CodeInternal:
		why = err.Error()
	}
	return jobs, why, err
}

// takeBack cancels a job that no worker of the provider can run, for a reason that the broker was not
// told, such as a condition or an unshared directory. A workflow stays, since part of it may have begun.
func (b *brokerage) takeBack(ctx context.Context, s *site, jobs []client.Job) (why string, _ error) {
	job := jobs[0]
	if len(jobs) > 1 || job.Obstacle == nil || !job.Obstacle.Lasting || !job.Started.IsZero() {
		return "", nil
	}
	change, err := s.client.Cancel(ctx, job.ID, "")
	if err != nil || !change.Job.Started.IsZero() {
		return "", fmt.Errorf("job %d could not be taken back from %s before it began: see `sheaf status %[1]d%[3]s`", job.ID, s.name, b.GridFlag())
	}
	return "no worker there can run the job, so it is cancelled: " + job.Obstacle.Reason, nil
}

// lostProvider has the exit status of a server that cannot be reached.
type lostProvider struct{ error }

func (lostProvider) Is(target error) bool { return target == client.ErrUnreachable }

// brokeredJob is what submit prints with --json. Grid is the login to follow the job with.
type brokeredJob struct {
	client.Job
	Grid     string  `json:"grid"`
	Provider string  `json:"provider"`
	Cost     float64 `json:"cost"`
}

func (a *app) submitBrokered(ctx context.Context, flags *planFlags, f *brokerFlags, quiet bool, args []string) error {
	p, err := flags.plan(args, a.newTables())
	if err != nil {
		return err
	}
	b, err := a.newBrokerage(f, p, quiet)
	if err != nil {
		return err
	}
	defer b.broker.Close()
	s, jobs, err := b.place(ctx, nil)
	if err != nil {
		return err
	}
	defer s.client.Close()
	var ids []int64
	var asJSON []brokeredJob
	for _, job := range jobs {
		ids, asJSON = append(ids, job.ID), append(asJSON, brokeredJob{job, s.login.Grid, s.Provider, s.Cost})
	}
	// Even under --quiet, since the ids mean nothing without their grid.
	a.Note("follow it with `sheaf wait %s%s`", joinIDs(ids, " "), a.GridFlag())
	return printSubmitted(a, p, jobs, asJSON, quiet)
}
