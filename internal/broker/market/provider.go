package market

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
)

// MaxKinds is how many kinds of machine a report may have.
const MaxKinds = 256

// MaxAmount bounds prices and cost limits.
const MaxAmount = 1e15

const (
	maxContact = 200
	// maxCount bounds numbers of CPUs and machines, so that their products cannot overflow.
	maxCount = 1 << 20
)

// Report is what a provider publishes.
type Report struct {
	// Grid is its grid's pin, by which users find their own login there. There is no address.
	Grid string `json:"pin"`
	// Contact says whom to ask for a login.
	Contact string `json:"contact,omitempty"`
	// Price is that of one CPU for an hour, and Bandwidth is in bytes a second.
	Price     float64 `json:"price"`
	Bandwidth int64   `json:"bandwidth"`
	// FailureRate is the share of its latest jobs that failed, from 0 to 1.
	FailureRate float64    `json:"failure_rate"`
	Machines    []Machines `json:"machines"`
	// Waiting counts the tasks in its own queue.
	Waiting int64 `json:"waiting"`
}

// Machines is a number of workers that are alike. The other figures are for each of them.
type Machines struct {
	Count  int   `json:"count"`
	CPUs   int   `json:"cpus"`
	Memory int64 `json:"memory"`
	GPUs   int   `json:"gpus"`
	// Free counts the CPUs that could take a task now.
	Free int `json:"free"`
}

// Validate refuses a report that cannot be true, or is past the limits.
func (r Report) Validate() error {
	switch {
	case !pin.MatchString(r.Grid):
		return errors.New("a report must name its grid by 64 hexadecimal digits")
	case len(r.Contact) > maxContact:
		return fmt.Errorf("the contact has %d bytes, and may have %d", len(r.Contact), maxContact)
	case strings.ContainsFunc(r.Contact, unicode.IsControl): // a refusal has a line for each provider
		return errors.New("the contact must be one line of plain text")
	case !within(r.Price, 0, MaxAmount) || r.Bandwidth < 0 || r.Waiting < 0 || !within(r.FailureRate, 0, 1):
		return errors.New("the price, bandwidth, failure rate or count of waiting tasks is out of range")
	case len(r.Machines) > MaxKinds:
		return fmt.Errorf("a report may have %d kinds of machine, and this has %d", MaxKinds, len(r.Machines))
	}
	for _, k := range r.Machines {
		if !within(k.Count, 1, maxCount) || !within(k.CPUs, 1, maxCount) || !within(k.Free, 0, k.CPUs) || k.Memory < 0 || k.GPUs < 0 {
			return fmt.Errorf("there cannot be such machines: %+v", k)
		}
	}
	return nil
}

func within[T cmp.Ordered](v, low, high T) bool { return v >= low && v <= high }

// Kinds adds up the machines that are alike, and puts the largest first.
func Kinds(machines []Machines) []Machines {
	counts := map[Machines]int{}
	for _, k := range machines {
		n := k.Count
		k.Count = 0
		counts[k] += n
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b Machines) int {
		return cmp.Or(cmp.Compare(b.GPUs, a.GPUs), cmp.Compare(b.CPUs, a.CPUs), cmp.Compare(b.Memory, a.Memory), cmp.Compare(b.Free, a.Free))
	})
	for i, k := range kinds {
		kinds[i].Count = counts[k]
	}
	return kinds
}

func (r Report) withoutLoad() Report {
	r.Machines, r.Waiting = slices.Clone(r.Machines), 0
	for i := range r.Machines {
		r.Machines[i].Free = 0
	}
	r.Machines = Kinds(r.Machines)
	return r
}

// Provider is a row of the table of providers.
type Provider struct {
	Name string `json:"name"`
	// State is "ready", "full" or "lost", and Reason says why it is lost.
	State  string    `json:"state,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Seen   time.Time `json:"seen,omitzero"`
	// CPUs adds up its machines', and Free those that are neither in use nor kept for an offer.
	CPUs int `json:"cpus"`
	Free int `json:"free"`
	Report
}

type provider struct {
	name   string
	report Report
	seen   time.Time
	// lost says why it has been dropped, or is empty.
	lost string
	// room is as the latest pass over the queue has left it.
	room room
	// wanted is set while an application waits for room here, and doubted while one waits for a report.
	wanted, doubted bool
	// reported is the event of its latest report. That was measured after the event of the one before,
	// which is measured.
	reported, measured int64
}

func (p *provider) fits(n Needs) bool {
	workers := 0
	for _, k := range p.report.Machines {
		if n.fitOn(k) {
			if workers += k.Count; workers >= n.nodes() {
				return true
			}
		}
	}
	return false
}

// Publish enters a provider, or renews it. The provider must begin to measure each report only once
// the one before has been answered.
func (m *Market) Publish(now time.Time, name string, r Report) error {
	p := m.providers[name]
	for _, other := range m.providers {
		if other != p && other.lost == "" && other.report.Grid == r.Grid {
			return fmt.Errorf("this grid is already the provider %s: stop that one's `sheaf broker provide` first", other.name)
		}
	}
	switch {
	case p == nil:
		if err := m.makeRoom(); err != nil {
			return err
		}
		p = &provider{name: name}
		m.providers[name] = p
	case p.lost == "" && p.report.Grid != r.Grid:
		return fmt.Errorf("another grid is the provider %s now: ask the broker's owner for a token with a name of your own", name)
	}
	before, after := p.report.withoutLoad(), r.withoutLoad()
	if p.lost != "" || before.Grid != after.Grid || before.Price != after.Price || !slices.Equal(before.Machines, after.Machines) {
		m.edition++
		m.stale = true
	}
	m.stale = m.stale || p.doubted || !slices.Equal(p.report.Machines, r.Machines)
	m.unsaved = m.unsaved || p.lost != "" || !reflect.DeepEqual(before, after)
	p.report, p.seen, p.lost = r, now, ""
	m.events++
	p.reported, p.measured = m.events, p.reported
	for _, e := range slices.Clone(m.offered) {
		if e.submitted && e.offer.Provider == name && p.measured > e.event {
			m.remove(e)
		}
	}
	return nil
}

// makeRoom forgets a lost provider if the table is full.
func (m *Market) makeRoom() error {
	if len(m.providers) < maxProviders {
		return nil
	}
	for _, p := range m.sortedProviders() {
		if p.lost != "" {
			delete(m.providers, p.name)
			return nil
		}
	}
	return fmt.Errorf("the broker has %d providers, and takes no more: ask its owner to revoke one", maxProviders)
}

// Drop keeps a provider from being offered until it reports again.
func (m *Market) Drop(name, reason string) {
	if p := m.providers[name]; p != nil && p.lost == "" {
		m.edition++
		p.lost, m.stale, m.unsaved = reason, true, true
	}
}

// Withdraw drops a provider at its own word, if it is the one that publishes that grid.
func (m *Market) Withdraw(name, grid string) {
	if p := m.providers[name]; p != nil && p.report.Grid == grid {
		m.Drop(name, "its grid is out of service")
	}
}

// Demand says how much a provider's next report matters: whether applications wait for its room, and
// whether something has happened that its last report may not show.
func (m *Market) Demand(name string) (wanted, outdated bool) {
	p := m.providers[name]
	if p == nil {
		return false, false
	}
	return p.wanted, p.doubted || slices.ContainsFunc(m.offered, func(e *entry) bool { return e.submitted && e.offer.Provider == name })
}

func (m *Market) sortedProviders() []*provider {
	return slices.SortedFunc(maps.Values(m.providers), func(a, b *provider) int { return cmp.Compare(a.name, b.name) })
}

// Providers lists the providers by name.
func (m *Market) Providers() (rows []Provider) {
	for _, p := range m.sortedProviders() {
		row := Provider{Name: p.name, State: "ready", Reason: p.lost, Seen: p.seen, Report: p.report}
		for _, k := range m.roomAt(p) {
			row.CPUs += k.Count * k.CPUs
			row.Free += k.pool
		}
		if p.lost != "" {
			row.State, row.Free = "lost", 0
		} else if row.Free == 0 {
			row.State = "full"
		}
		rows = append(rows, row)
	}
	return rows
}
