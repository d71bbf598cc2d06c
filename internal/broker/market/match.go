package market

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Offer is the provider to which an application is to be submitted.
type Offer struct {
	Provider string `json:"provider"`
	// Grid is the provider's pin.
	Grid string  `json:"pin"`
	Cost float64 `json:"cost"`
	// Reason says why it was chosen, and Needs what it was matched with.
	Reason string `json:"reason"`
	Needs  Needs  `json:"needs"`
}

func (e *entry) cpuHours() float64 {
	return cmp.Or(e.CPUTime, float64(e.needs.cpus())*float64(e.needs.nodes())*e.Duration) / 3600
}

// cost is rounded, so that three hours at 0.1 are within a limit of 0.3.
func (e *entry) cost(p *provider) float64 { return rounded(p.report.Price*e.cpuHours(), 12) }

// objection is why a provider does not suit an application, whatever its load.
type objection int

// The objections, each of which hides those after it.
const (
	suits objection = iota
	tried
	dead
	tooSmall
	overPolicy
	overLimit
	noLogin
)

func (m *Market) judge(e *entry, p *provider) objection {
	switch cost := e.cost(p); {
	case slices.Contains(e.Tried, p.report.Grid):
		return tried
	case p.lost != "":
		return dead
	case !p.fits(e.needs):
		return tooSmall
	case m.maxCost != nil && cost > *m.maxCost:
		return overPolicy
	case e.MaxCost != nil && cost > *e.MaxCost:
		return overLimit
	case !slices.Contains(e.Grids, p.report.Grid):
		return noLogin
	}
	return suits
}

// refusal says of each provider why it does not suit. The user knows about those that they have tried.
func (m *Market) refusal(e *entry) error {
	if len(m.providers) == 0 {
		return errors.New("the broker has no providers yet: a grid becomes one with `sheaf broker provide`")
	}
	lines := []string{fmt.Sprintf("no provider can take this %s application:", e.Type)}
	costly := false
	for _, p := range m.sortedProviders() {
		costs := fmt.Sprintf("it would cost %s (%s h of CPU at %s)", Amount(e.cost(p)), Amount(e.cpuHours()), Amount(p.report.Price))
		var why string
		objection := m.judge(e, p)
		costly = costly || objection == overPolicy || objection == overLimit
		switch objection {
		case suits, tried:
			continue
		case dead:
			why = "it is lost, since " + p.lost
		case tooSmall:
			if why = "it has no worker with " + e.needs.String(); e.needs.Nodes > 1 {
				why = "it cannot give " + e.needs.String()
			}
			if e.needs != e.Needs {
				why += ", which this type needed before (state other needs, such as --cpus 1)"
			}
		case overPolicy:
			why = fmt.Sprintf("%s, and the broker accepts up to %s", costs, Amount(*m.maxCost))
		case overLimit:
			why = fmt.Sprintf("%s, which is over your --max-cost of %s", costs, Amount(*e.MaxCost))
		case noLogin:
			why = "it would fit, but " + p.invitation()
		}
		lines = append(lines, fmt.Sprintf("  %s: %s", p.name, why))
	}
	if costly {
		lines = append(lines, "The cost is for all tasks, each taking its --duration, or else its --time-limit, or else an hour.")
	}
	return errors.New(strings.Join(lines, "\n"))
}

func (p *provider) invitation() string {
	return fmt.Sprintf("you have no login there: ask %s for a token, for `sheaf login`", cmp.Or(p.report.Contact, "its administrator"))
}

// percent is the failure rate as it is compared. Finer differences are noise, and would leave
// bandwidth no tie to break.
func (p *provider) percent() float64 { return math.Round(100 * p.report.FailureRate) }

// criteria rank providers. The first two are the paper's, and each has the words for winning by it.
var criteria = []struct {
	compare func(a, b *provider) int
	reason  string
}{
	{func(a, b *provider) int { return cmp.Compare(a.percent(), b.percent()) }, "it has the lowest failure rate"},
	{func(a, b *provider) int { return cmp.Compare(b.report.Bandwidth, a.report.Bandwidth) }, "it has the highest bandwidth of those that fail least"},
	{func(a, b *provider) int { return cmp.Compare(a.report.Price, b.report.Price) }, "it is the cheapest of those that are otherwise equal"},
	{func(a, b *provider) int { return cmp.Compare(a.name, b.name) }, "it is the first of several that are equal"},
}

// rank compares two providers, and says what decided.
func rank(a, b *provider) (int, string) {
	for _, c := range criteria {
		if sign := c.compare(a, b); sign != 0 {
			return sign, c.reason
		}
	}
	return 0, ""
}

func better(a, b *provider) int {
	sign, _ := rank(a, b)
	return sign
}

// doubt reports whether an application would rather have a provider that seems full, by a report from
// before its arrival, and asks those providers for a new one. Otherwise a job that ended a moment ago
// would send the next of its type elsewhere.
func (m *Market) doubt(e *entry, chosen *provider) (doubts bool) {
	for _, p := range e.suitable {
		if p.measured > e.event || p.room.has(e.needs) {
			continue
		}
		if t := m.types[e.Type]; chosen == nil || t != nil && t.Provider == p.name || better(p, chosen) < 0 {
			p.doubted, doubts = true, true
		}
	}
	return doubts
}

// choose finds an application's provider among those that suit it, or nil if none has room.
func (m *Market) choose(e *entry) (chosen *provider, reason string, searched bool) {
	if t := m.types[e.Type]; t != nil {
		if p := m.providers[t.Provider]; slices.Contains(e.suitable, p) && p.room.has(e.needs) {
			return p, "it was chosen for " + e.Type + " before", false
		}
	}
	open := slices.DeleteFunc(slices.Clone(e.suitable), func(p *provider) bool { return !p.room.has(e.needs) })
	switch {
	case len(open) == 0:
		return nil, "", true
	case len(e.suitable) == 1:
		return open[0], "no other suits", true
	case len(open) == 1:
		return open[0], "no other has room", true
	}
	slices.SortFunc(open, better)
	_, reason = rank(open[0], open[1])
	return open[0], reason, true
}
