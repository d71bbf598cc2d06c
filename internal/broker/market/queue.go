package market

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sheaf/policy"
)

// ErrFull is matched by the refusal of an application for which the queue has no place.
var ErrFull = errors.New("the broker's queue is full")

// ticket names an application. Its user chooses the key, so that asking again is harmless.
type ticket struct{ user, key string }

type entry struct {
	Application
	ticket
	// needs are the application's own, or else its type's when it arrived.
	needs            Needs
	arrived, expires time.Time
	// event is that of its arrival, or later of its submission.
	event int64

	// These are as of an edition of the providers. stranded is since when none has suited it, and others
	// are those that would if its user had a login.
	edition          int64
	suitable, others []*provider
	stranded         time.Time
	// These are as of the latest pass.
	position int
	doubts   bool

	// One of these ends its wait.
	offer   *Offer
	refusal error
	// submitted is set once its job is at the provider.
	submitted bool
}

func (e *entry) waiting() bool { return e.offer == nil && e.refusal == nil }

// despairs reports whether it has been without a suitable provider for too long.
func (e *entry) despairs(now time.Time) bool {
	return !e.stranded.IsZero() && now.Sub(e.stranded) >= patience
}

// Standing is how an application stands. Without an offer it waits.
type Standing struct {
	Offer *Offer `json:"offer,omitempty"`
	// Position is its place in the queue, from 1, and For names the providers that it waits for.
	Position int      `json:"position,omitempty"`
	For      []string `json:"for,omitempty"`
	// Checking is set while the broker is still finding out whether they are really full.
	Checking bool `json:"checking,omitempty"`
	// Hints are about providers that have room, and at which the user has no login.
	Hints []string `json:"hints,omitempty"`
}

// Apply accepts an application into the queue, or renews the lease of one that is there. It refuses
// one that no live provider could take, even with room.
func (m *Market) Apply(now time.Time, user, key string, a Application) error {
	if e := m.entries[ticket{user, key}]; e != nil {
		if e.waiting() {
			e.expires = now.Add(Lease)
		}
		return nil
	}
	own := 0
	for t := range m.entries {
		if t.user == user {
			own++
		}
	}
	if own >= maxPerUser || len(m.entries) >= maxQueue {
		return fmt.Errorf("%w: it takes %d applications, and %d from one user; try again when some have been served", ErrFull, maxQueue, maxPerUser)
	}
	e := &entry{Application: a, ticket: ticket{user, key}, needs: a.Needs, arrived: now, expires: now.Add(Lease)}
	if t := m.types[a.Type]; t != nil && a.Needs == (Needs{}) {
		e.needs = t.Needs
	}
	if !slices.ContainsFunc(m.sortedProviders(), func(p *provider) bool { return m.judge(e, p) == suits }) {
		return m.refusal(e)
	}
	m.events++
	e.event, m.entries[e.ticket], m.next, m.stale = m.events, e, append(m.next, e), true
	return nil
}

// Standing says what has come of an application. The error is its refusal.
func (m *Market) Standing(now time.Time, user, key string) (s Standing, err error) {
	e := m.entries[ticket{user, key}]
	switch {
	case e == nil:
		return s, errors.New("the application has been withdrawn")
	case e.refusal != nil:
		m.remove(e)
		return s, e.refusal
	case e.offer != nil:
		e.expires = now.Add(holdFor) // only now can its user begin to submit
		return Standing{Offer: e.offer}, nil
	}
	s.Position, s.For, s.Checking = e.position, names(e.suitable), e.doubts
	for _, p := range e.others {
		if p.room.has(e.needs) {
			s.Hints = append(s.Hints, p.name+" has room, but "+p.invitation())
		}
	}
	return s, nil
}

func names(providers []*provider) []string {
	list := make([]string, len(providers))
	for i, p := range providers {
		list[i] = p.name
	}
	return list
}

// Close ends an application. If it has been submitted, its room stays taken until the provider's
// reports show its job.
func (m *Market) Close(user, key string, submitted bool) {
	switch e := m.entries[ticket{user, key}]; {
	case e == nil:
	case submitted && e.offer != nil:
		m.events++
		e.submitted, e.event = true, m.events
	default:
		m.remove(e)
	}
}

func (m *Market) remove(e *entry) {
	delete(m.entries, e.ticket)
	m.unlist(e)
	m.stale = true
}

func (m *Market) unlist(e *entry) {
	for _, list := range []*[]*entry{&m.round, &m.next, &m.offered} {
		*list = slices.DeleteFunc(*list, func(other *entry) bool { return other == e })
	}
}

// maxMinMax is the job order of that name, which a grid can use too.
var maxMinMax = func() policy.Arranger {
	all := policy.Builtin()
	return all[slices.IndexFunc(all, func(p policy.Policy) bool { return p.Name == "max-min-max" })].Order.(policy.Arranger)
}()

// order is the queue: the round, and then the later arrivals as they would form the next one.
func (m *Market) order() []*entry {
	jobs := make([]policy.Job, len(m.next))
	for i, e := range m.next {
		jobs[i] = policy.Job{ID: int64(i), Work: e.Duration}
	}
	maxMinMax.Arrange(jobs)
	queue := slices.Clone(m.round)
	for _, job := range jobs {
		queue = append(queue, m.next[job.ID])
	}
	return queue
}

// serve passes over the queue once. An application overtakes another only to machines that the
// other could not use.
func (m *Market) serve(now time.Time) (news bool) {
	queue, providers := m.order(), m.sortedProviders()
	for _, p := range providers {
		p.room, p.wanted, p.doubted = m.roomAt(p), false, false
	}
	for _, e := range queue {
		if e.edition != m.edition {
			m.survey(now, e, providers)
		}
	}
	for _, e := range queue {
		p, reason, searched := m.choose(e)
		doubted := e.doubts
		e.doubts = searched && now.Sub(e.arrived) < doubtFor && m.doubt(e, p)
		news = news || e.doubts != doubted
		switch {
		case e.despairs(now):
			e.refusal, news = m.refusal(e), true
			m.unlist(e)
		case p != nil && !e.doubts:
			if slices.Contains(m.next, e) {
				m.beginRound(queue, p)
			}
			e.offer, news = &Offer{Provider: p.name, Grid: p.report.Grid, Cost: e.cost(p), Reason: reason, Needs: e.needs}, true
			m.unlist(e)
			m.offered = append(m.offered, e)
			m.remember(now, e, p, searched)
			p.room.take(e.needs, e.Tasks)
		default:
			for _, p := range e.suitable {
				p.room.reserve(e.needs)
				p.wanted = true
			}
		}
	}
	for i, e := range m.order() {
		e.position = i + 1
	}
	return news
}

// survey finds the providers that an application could go to.
func (m *Market) survey(now time.Time, e *entry, providers []*provider) {
	e.edition, e.suitable, e.others = m.edition, nil, nil
	for _, p := range providers {
		if objection := m.judge(e, p); objection == suits {
			e.suitable = append(e.suitable, p)
		} else if objection == noLogin {
			e.others = append(e.others, p)
		}
	}
	if len(e.suitable) > 0 {
		e.stranded = time.Time{}
	} else if e.stranded.IsZero() {
		e.stranded = now
	}
}

// beginRound fixes the order of the later arrivals that compete for a provider, as the first of them
// is served. The others stay open, or work that passes through an idle provider would cut the
// queue for a busy one into rounds of one, which is first come, first served.
func (m *Market) beginRound(queue []*entry, at *provider) {
	for _, e := range queue {
		if i := slices.Index(m.next, e); i >= 0 && slices.Contains(e.suitable, at) {
			m.round, m.next = append(m.round, e), slices.Delete(m.next, i, i+1)
		}
	}
}

// Queued is a row of the queue.
type Queued struct {
	// Position counts from 1. It is Fixed once the application's round has begun.
	Position int     `json:"position"`
	Fixed    bool    `json:"fixed"`
	User     string  `json:"user"`
	Type     string  `json:"type"`
	Needs    Needs   `json:"needs"`
	Duration float64 `json:"duration"`
	// For names the providers that could take it, if they had room.
	For     []string  `json:"for"`
	Arrived time.Time `json:"arrived"`
}

// Queue lists the waiting applications in the order in which they will be served.
func (m *Market) Queue() (rows []Queued) {
	for i, e := range m.order() {
		rows = append(rows, Queued{
			Position: i + 1, Fixed: i < len(m.round), User: e.user, Type: e.Type, Needs: e.needs, Duration: e.Duration,
			For: names(e.suitable), Arrived: e.arrived,
		})
	}
	return rows
}
