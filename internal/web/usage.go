package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
)

const mostUsageRows = 50

type usagePage struct {
	Shares             *client.Shares
	MostShared         float64
	Periods, Groupings []choice
	By                 string
	Rows               []usageRow
	Omitted            int
	Total              usageRow
	// Command prints the same in full.
	Command string
}

type usageRow struct {
	client.Usage
	Label, Link string
	Bar         []segment
	Wasted      client.Seconds
}

var periods = map[string]int{"7 days": 7, "1 day": 1, "30 days": 30, "1 year": 365}

func (v *visit) usage() error {
	var p usagePage
	var period string
	var groups []client.Usage
	period, p.Periods = v.choose("last", "7 days", "1 day", "30 days", "1 year")
	p.Periods[0], p.Periods[1] = p.Periods[1], p.Periods[0]
	p.By, p.Groupings = v.choose("by", "user", "job", "queue", "worker", "day", "month")
	p.Command = fmt.Sprintf("sheaf usage --since %dd --by %s --csv", periods[period], p.By)
	options := client.UsageOptions{UsageFilter: client.UsageFilter{Since: time.Now().AddDate(0, 0, -periods[period])}, By: []client.Grouping{client.Grouping(p.By)}}
	asking, ctx := errgroup.WithContext(v.ctx)
	asking.Go(func() (err error) { groups, err = v.grid.Usage(ctx, options); return err })
	asking.Go(func() (err error) { p.Shares, err = v.grid.Shares(ctx); return err })
	if err := asking.Wait(); err != nil {
		return err
	}
	for _, s := range p.Shares.Users {
		p.MostShared = max(p.MostShared, s.Due, float64(s.Held))
	}
	p.list(groups)
	return v.show("usage", page{Title: "Usage", Section: "usage", Live: true, Body: p})
}

// list puts the latest period first, or else the largest group.
func (p *usagePage) list(groups []client.Usage) {
	var total client.Usage
	var most client.Seconds
	for _, u := range groups {
		total.Add(u)
		most = max(most, u.CPUReserved)
	}
	slices.SortStableFunc(groups, func(a, b client.Usage) int {
		return cmp.Or(cmp.Compare(b.Period, a.Period), cmp.Compare(b.CPUReserved, a.CPUReserved))
	})
	p.Total, p.Omitted = rowOf(total, 0), max(len(groups)-mostUsageRows, 0)
	for _, u := range groups[:len(groups)-p.Omitted] {
		p.Rows = append(p.Rows, rowOf(u, most))
	}
}

func rowOf(u client.Usage, most client.Seconds) usageRow {
	s := u.Spent
	part := func(kind, label string, size client.Seconds) amount {
		return amount{kind, label + ": " + hours(size), float64(size)}
	}
	row := usageRow{Usage: u, Label: cmp.Or(u.Period, u.Queue, u.Worker, u.User), Wasted: s.Failed + s.Cancelled + s.LostCopy + s.Evicted + s.LostWorker}
	row.Bar = stack(float64(most), part("succeeded", "useful", s.Useful), part("running", "running", s.Running), part("failed", "failed", s.Failed),
		part("cancelled", "cancelled", s.Cancelled), part("lost_copy", "lost copies", s.LostCopy), part("evicted", "evicted or lost", s.Evicted+s.LostWorker))
	if u.Job != 0 {
		row.Label, row.Link = fmt.Sprint(u.Job, " ", u.Name), fmt.Sprint("jobs/", u.Job)
	}
	return row
}
