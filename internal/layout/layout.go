// Package layout is how an administrator has divided a grid: groups of workers, the queues on them,
// and what each user may have. It is pure, and its zero value lets everybody use everything.
package layout

import (
	"path"
	"slices"
	"time"

	"sheaf/internal/match"
	"sheaf/internal/wire"
)

// DefaultHalfLife is the time in which past use loses half its weight.
const DefaultHalfLife = 24 * time.Hour

// MaxRank bounds sequence numbers and the priorities of groups, on either side of 0.
const MaxRank = 1000

// Layout never changes. A new configuration gives a new one.
type Layout struct {
	// Groups has each group after those that it contains.
	Groups []Group
	// Of the PolicyGroups, the first that has a worker counts for it.
	PolicyGroups []PolicyGroup
	// Queues are in the order of their sequence numbers.
	Queues []*Queue
	// Resources are those that the whole grid shares, such as licences.
	Resources map[string]int
	// Users has those that are named, and Others is for the rest.
	Users    map[string]User
	Others   User
	HalfLife time.Duration
}

// Members chooses workers: by patterns for their names, by a rule, or by their groups. Any one is enough.
type Members struct {
	Workers []string
	Rule    *match.Condition
	Groups  []string
}

// Group is a set of workers. Groups may overlap.
type Group struct {
	Name string
	Members
	// Resources are what each of its workers has, unless that says otherwise.
	Resources map[string]int
}

// PolicyGroup is a set of workers that react to their owners in one way.
type PolicyGroup struct {
	Name string
	Members
	Stance wire.Stance
}

// User is one user's standing.
type User struct {
	// Shares is 0 for the default, which is 1.
	Shares   float64
	Priority int
	// MaxPriority, if set, bounds that of the user's jobs. MaxCPUs is 0 for no limit.
	MaxPriority *int
	MaxCPUs     int
	// Groups has priorities of workers' groups. Those with a higher one are used first.
	Groups map[string]int
}

// User returns a user's standing.
func (l *Layout) User(name string) User {
	u, named := l.Users[name]
	if !named {
		u = l.Others
	}
	if u.Shares == 0 {
		u.Shares = 1
	}
	return u
}

// Seat is a worker's place in a layout.
type Seat struct {
	Groups []string
	// Queues are in the order of their sequence numbers.
	Queues      []*Queue
	PolicyGroup string
	Stance      wire.Stance
	Resources   map[string]int
}

// Seat finds the place of a worker that offers some resources itself.
func (l *Layout) Seat(facts *match.Facts, offered map[string]int) Seat {
	seat := Seat{Resources: map[string]int{}}
	for _, g := range l.Groups {
		if g.has(facts, seat.Groups) {
			seat.Groups = append(seat.Groups, g.Name)
			for name, n := range g.Resources {
				seat.Resources[name] = max(seat.Resources[name], n)
			}
		}
	}
	for name, n := range offered {
		seat.Resources[name] = n
	}
	for _, g := range slices.Backward(l.PolicyGroups) {
		if g.has(facts, seat.Groups) {
			seat.PolicyGroup, seat.Stance = g.Name, g.Stance
		}
	}
	for _, q := range l.Queues {
		if q.Empty() || q.has(facts, seat.Groups) {
			seat.Queues = append(seat.Queues, q)
		}
	}
	return seat
}

// Empty reports whether nothing is chosen.
func (m *Members) Empty() bool { return m.Workers == nil && m.Rule == nil && m.Groups == nil }

func (m *Members) has(facts *match.Facts, groups []string) bool {
	named := func(pattern string) bool {
		matched, _ := path.Match(pattern, facts.Name) // it was checked when it was read
		return matched
	}
	return slices.ContainsFunc(m.Groups, func(g string) bool { return slices.Contains(groups, g) }) ||
		slices.ContainsFunc(m.Workers, named) || m.Rule != nil && m.Rule.Holds(facts)
}

// GroupPriority is the highest that a user gives to any of a seat's groups, or 0 if none has one.
func (u *User) GroupPriority(seat *Seat) (priority int) {
	found := false
	for _, g := range seat.Groups {
		if p, ok := u.Groups[g]; ok && (!found || p > priority) {
			priority, found = p, true
		}
	}
	return priority
}
