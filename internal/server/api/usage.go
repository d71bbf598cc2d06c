package api

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/ledger"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
)

// usageFilter reads which attempts a request is about, among those that the caller may see.
func (c *call) usageFilter() (f ledger.Filter, err error) {
	query := c.r.URL.Query()
	f = ledger.Filter{User: query.Get("user"), Queue: query.Get("queue"), Worker: query.Get("worker")}
	if !c.seesEverybody() {
		if f.User != "" && f.User != c.grant.Name {
			return f, refusal.New(client.CodeForbidden, "you may see only your own usage, as %s; ask an administrator for that of %q", c.grant.Name, f.User)
		}
		f.User = c.grant.Name
	}
	var errs [3]error
	f.Job, errs[0] = c.number("job", 0)
	f.Since, errs[1] = c.moment("since", math.MinInt64)
	f.Until, errs[2] = c.moment("until", math.MaxInt64)
	if err = cmp.Or(errs[:]...); err == nil && f.Since >= f.Until {
		err = refusal.New(client.CodeInvalid, "since must be before until")
	}
	return f, err
}

// usageGrouping also returns the order of the totals.
func (c *call) usageGrouping() (g ledger.Grouping, order func(a, b ledger.Key) int, err error) {
	query := c.r.URL.Query()
	if g.Zone, err = c.zone(); err != nil {
		return g, nil, err
	}
	var orders []func(a, b ledger.Key) int
	for word := range strings.FieldsFuncSeq(strings.Join(query["by"], ","), func(r rune) bool { return r == ',' }) {
		switch client.Grouping(word) {
		case client.ByUser:
			g.User, order = true, func(a, b ledger.Key) int { return cmp.Compare(a.User, b.User) }
		case client.ByQueue:
			g.Queue, order = true, func(a, b ledger.Key) int { return cmp.Compare(a.Queue, b.Queue) }
		case client.ByWorker:
			g.Worker, order = true, func(a, b ledger.Key) int { return cmp.Compare(a.Worker, b.Worker) }
		case client.ByJob:
			g.Job, order = true, func(a, b ledger.Key) int { return cmp.Compare(a.Job, b.Job) }
		case client.ByDay, client.ByWeek, client.ByMonth:
			if g.Period != "" && g.Period != calendar.Unit(word) {
				return g, nil, refusal.New(client.CodeInvalid, "usage cannot be grouped by both %s and %s: choose one", g.Period, word)
			}
			g.Period, order = calendar.Unit(word), func(a, b ledger.Key) int { return cmp.Compare(a.Period, b.Period) }
		default:
			return g, nil, refusal.New(client.CodeInvalid, "usage cannot be grouped by %q: choose from user, queue, worker, job, day, week and month", word)
		}
		orders = append(orders, order)
	}
	return g, func(a, b ledger.Key) (sign int) {
		for i := 0; sign == 0 && i < len(orders); i++ {
			sign = orders[i](a, b)
		}
		return sign
	}, nil
}

// usageView is all that a query does between rounds.
func (c *call) usageView() (view *ledger.View, err error) {
	err = c.Read(func() error {
		view = c.Ledger.View(c.Core.Running(time.Now().UnixMicro()))
		return nil
	})
	return view, err
}

func (c *call) showUsage() error {
	filter, filterErr := c.usageFilter()
	grouping, order, err := c.usageGrouping()
	if err = cmp.Or(filterErr, err); err != nil {
		return err
	}
	view, err := c.usageView()
	if err != nil {
		return err
	}
	totals, err := view.Sum(c.ctx, filter, grouping)
	if errors.Is(err, ledger.ErrTooMany) {
		return refusal.Invalid(err)
	} else if err != nil {
		return err
	}
	lines := c.lines()
	for _, key := range slices.SortedFunc(maps.Keys(totals), order) {
		if err := lines.Encode(present.Usage(key, totals[key])); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) listAttempts() error {
	filter, err := c.usageFilter()
	if err != nil {
		return err
	}
	view, err := c.usageView()
	if err != nil {
		return err
	}
	lines := c.lines()
	return view.Each(c.ctx, filter, func(e *ledger.Entry) error { return lines.Encode(present.UsageEntry(e)) })
}
