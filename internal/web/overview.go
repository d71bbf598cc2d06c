package web

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/web/chart"
)

// How many jobs the overview lists, of the unfinished and of the ended, at first and when asked for more.
const fewJobs, manyJobs = 15, 500

type overview struct {
	Now clientx.ActivityPoint
	// Rate is the tasks that have lately succeeded in a second.
	Rate              float64
	Workers           []tally
	Activity, Backlog *chart.Plot
	Ranges            []choice
	Jobs              []client.Job
	// More links to a longer list, if there may be one.
	More     string
	Queues   []client.Queue
	Forecast *client.Forecast
	Expected *chart.Plot
	Order    string
	// Deciding are the jobs whose policies are shown.
	Deciding []client.Job
}

var ranges = map[string]time.Duration{"10 min": 10 * time.Minute, "1 hour": time.Hour, "1 day": 24 * time.Hour}

func (v *visit) overview() error {
	var o overview
	var activity, lately *clientx.Activity
	var shares *client.Shares
	var workers []client.Worker
	var last string
	last, o.Ranges = v.choose("last", "10 min", "1 hour", "1 day")
	most := fewJobs
	if v.r.FormValue("jobs") != "" {
		most = manyJobs
	}
	asking, ctx := errgroup.WithContext(v.ctx)
	asking.Go(func() (err error) { activity, err = clientx.Of(v.grid).Activity(ctx, ranges[last]); return err })
	asking.Go(func() (err error) {
		o.Jobs, err = v.grid.Jobs(ctx, client.JobsOptions{Ended: most, MaxUnfinished: most})
		return err
	})
	asking.Go(func() (err error) { lately, err = clientx.Of(v.grid).Activity(ctx, 10*time.Second); return err })
	asking.Go(func() (err error) { o.Queues, err = v.grid.Queues(ctx); return err })
	asking.Go(func() (err error) { o.Forecast, err = v.grid.Forecast(ctx); return err })
	asking.Go(func() (err error) { shares, err = v.grid.Shares(ctx); return err })
	asking.Go(func() (err error) { workers, err = v.grid.Workers(ctx); return err })
	if err := asking.Wait(); err != nil {
		return err
	}
	for _, p := range lately.Points {
		o.Now, o.Rate = p, o.Rate+p.Finished/float64(len(lately.Points))
	}
	o.Order, o.Workers = shares.Order, tallyStates(workers)
	o.Activity, o.Backlog = chart.Activity(activity, ranges[last])
	o.Expected = chart.Forecast(o.Forecast)
	o.listJobs(most, v.linkWith("jobs", strconv.Itoa(manyJobs)))
	return v.show("overview", page{Title: "Overview", Section: "overview", Live: true, Body: o})
}

// listJobs puts those that run first, then those that wait in their order, and then the latest that ended.
func (o *overview) listJobs(most int, more string) {
	rank := func(job client.Job) (int, int64) {
		if job.State.Ended() {
			return 2, -job.Ended.UnixMicro()
		} else if job.State == client.Running {
			return 0, job.ID
		}
		return 1, job.ID
	}
	slices.SortFunc(o.Jobs, func(a, b client.Job) int {
		groupA, placeA := rank(a)
		groupB, placeB := rank(b)
		return cmp.Or(cmp.Compare(groupA, groupB), cmp.Compare(placeA, placeB))
	})
	ended := 0
	for _, job := range o.Jobs {
		if job.State.Ended() {
			ended++
		}
		if job.State == client.Running && len(o.Deciding) < 3 {
			o.Deciding = append(o.Deciding, job)
		}
	}
	if most < manyJobs && max(ended, len(o.Jobs)-ended) >= most {
		o.More = more
	}
}
