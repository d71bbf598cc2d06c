package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/broker/market"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/wait"
)

const (
	// measureTimeout is how long a grid may take to describe itself before it counts as down.
	measureTimeout = 5 * time.Second
	// recentJobs is how many ended jobs the failure rate is taken from. Listing jobs costs a grid more
	// than listing workers, so it is done only every jobsEvery.
	recentJobs = 100
	jobsEvery  = 3 * time.Second
	// A provider rests restFactor times as long as it took to measure, up to longestRest, so that it
	// takes little of a large grid's time.
	restFactor  = 10
	longestRest = 2 * time.Second
)

// lastingRefusals are those that asking again cannot mend.
var lastingRefusals = []client.Code{client.CodeUnauthorized, client.CodeForbidden, client.CodeConflict, client.CodeInvalid}

// Publisher keeps a broker informed of one grid. It sends figures, and nothing of jobs, users or tokens.
type Publisher struct {
	Broker *Client
	Grid   *client.Client
	// Terms has the grid's pin, contact, price and bandwidth. Without a bandwidth, the workers' is used.
	Terms market.Report
	Log   *slog.Logger

	// latest is the last report, whose figures about jobs are from jobsRead.
	latest   market.Report
	jobsRead time.Time
}

// Run publishes until ctx ends. Once it has begun it outlasts outages of the grid and of the broker,
// and fails only if either turns it away.
func (p *Publisher) Run(ctx context.Context) error {
	who, err := p.begin(ctx)
	if err != nil {
		return err
	}
	p.Log.Info("providing", "name", who.Name, "broker", p.Broker.Address(), "price", market.Amount(p.Terms.Price))
	for trouble := ""; ; {
		began := time.Now()
		err, now := p.measure(ctx), "the grid is out of service, and not offered until it is back"
		rested := time.Now().Add(min(restFactor*time.Since(began), longestRest))
		if err != nil {
			p.Broker.part(ctx, "/v1/report", url.Values{"pin": {p.Terms.Grid}})
		} else {
			err, now = p.publish(ctx, trouble == ""), "waiting for the broker"
		}
		switch {
		case ctx.Err() != nil:
			p.Broker.part(ctx, "/v1/report", url.Values{"pin": {p.Terms.Grid}})
			return nil
		case err == nil:
			if trouble != "" {
				p.Log.Info("providing again")
			}
			trouble = ""
			wait.For(ctx, time.Until(rested))
		case slices.Contains(lastingRefusals, refusal.Code(err)):
			return err
		default:
			if now != trouble {
				p.Log.Warn(now, "error", err)
			}
			trouble = now
			wait.For(ctx, retryPause)
		}
	}
}

// begin makes the first report, so that mistakes show at once.
func (p *Publisher) begin(ctx context.Context) (who Token, err error) {
	logins, err := p.Grid.Tokens(ctx)
	if err != nil {
		return who, err
	}
	if i := slices.IndexFunc(logins, func(t client.Token) bool { return t.Current }); i >= 0 && logins[i].Role == client.RoleUser {
		return who, fmt.Errorf("the user %s sees only their own jobs, and so cannot measure the grid's failure rate: "+
			"log in with a token from `sheaf token user NAME --role viewer`", logins[i].User)
	}
	if who, err = p.Broker.Whoami(ctx); err != nil {
		return who, err
	}
	if err := p.measure(ctx); err != nil {
		return who, err
	}
	return who, p.publish(ctx, false)
}

// publish sends the latest report. With wait, it returns when the broker wants the next.
func (p *Publisher) publish(ctx context.Context, wait bool) error {
	request := rest.Request{Method: http.MethodPut, Path: "/v1/report", JSON: p.latest}
	if wait {
		request.Query = url.Values{"wait": {"1"}}
	}
	_, err := ask[struct{}](ctx, p.Broker, request)
	return err
}

func (p *Publisher) measure(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, measureTimeout)
	defer stop()
	r := p.Terms
	r.FailureRate, r.Waiting = p.latest.FailureRate, p.latest.Waiting
	if time.Since(p.jobsRead) >= jobsEvery {
		jobs, err := p.Grid.Jobs(ctx, client.JobsOptions{Ended: recentJobs})
		if err != nil {
			return silence(err)
		}
		r.FailureRate, r.Waiting = record(jobs)
		p.jobsRead = time.Now()
	}
	workers, err := p.Grid.Workers(ctx)
	if err != nil {
		return silence(err)
	}
	var bandwidth int64
	r.Machines, bandwidth = resources(workers)
	r.Bandwidth = cmp.Or(r.Bandwidth, bandwidth)
	p.latest = r
	return nil
}

// silence words a grid's failure to answer in time. Other errors stay as they are.
func silence(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return unreachable("the grid's server does not answer")
	}
	return err
}

// record returns the share of the jobs that failed, and the number of tasks that wait for a worker.
// A job that was cancelled, or failed only because another did, says nothing about the grid.
func record(jobs []client.Job) (failureRate float64, waiting int64) {
	var failed, judged float64
	for _, job := range jobs {
		waiting += max(job.Tasks.Waiting-job.Held-job.Blocked, 0)
		if job.State == client.Failed && job.Tasks.Failed > job.Stranded {
			failed, judged = failed+1, judged+1
		} else if job.State == client.Succeeded {
			judged++
		}
	}
	return failed / max(judged, 1), waiting
}

// resources describes the workers that take any user's work, or will when their owners leave, and returns the
// median of the rates at which they have got inputs.
func resources(workers []client.Worker) (machines []market.Machines, bandwidth int64) {
	var rates []int64
	for _, w := range workers {
		if w.State != "ready" && w.State != "owner" || w.Slots == 0 || w.GridOwnerOnly {
			continue
		}
		k := market.Machines{Count: 1, CPUs: w.Slots, Memory: w.Memory, GPUs: w.GPUs}
		if w.State == "ready" && w.Queued == 0 {
			k.Free = max(w.Slots-w.SlotsUsed, 0)
		}
		if machines = append(machines, k); w.Bandwidth > 0 {
			rates = append(rates, w.Bandwidth)
		}
	}
	if slices.Sort(rates); len(rates) > 0 {
		bandwidth = rates[len(rates)/2]
	}
	return summarize(machines), bandwidth
}

// summarize fits machines into a report. If there are too many kinds, their memory is rounded down
// ever more coarsely, and as a last resort the smallest are left out. Neither promises too much.
func summarize(machines []market.Machines) []market.Machines {
	kinds := market.Kinds(machines)
	for step := int64(64 << 20); len(kinds) > market.MaxKinds && step <= 4<<30; step *= 4 {
		for i, k := range kinds {
			if k.Memory > step {
				kinds[i].Memory -= k.Memory % step
			}
		}
		kinds = market.Kinds(kinds)
	}
	return kinds[:min(len(kinds), market.MaxKinds)]
}
