//go:build linux && heavy

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// part is what a fault takes hold of. A machine can have a fault in each part at once.
type part int

const (
	itsDaemon part = iota
	itsLink
	itsDisk
)

// fault is a kind of fault.
type fault struct {
	name string
	part part
	// fatal is set if it ends the daemon.
	fatal  bool
	befall func(c *campaign, m *machine) (heal func())
}

var (
	killed = fault{"killed", itsDaemon, true, func(_ *campaign, m *machine) func() {
		m.daemon().kill()
		return m.restart
	}}
	// Nothing is left to end the tasks of this one before it starts again.
	crashed = fault{"killed with its keepers", itsDaemon, true, func(c *campaign, m *machine) func() {
		m.daemon().signal(syscall.SIGSTOP)
		for _, p := range c.census() {
			if p.parent == m.daemon().cmd.Process.Pid {
				_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may have ended
			}
		}
		return killed.befall(c, m)
	}}
	frozen = fault{"frozen", itsDaemon, false, func(_ *campaign, m *machine) func() {
		m.daemon().signal(syscall.SIGSTOP)
		return func() { m.daemon().signal(syscall.SIGCONT) }
	}}
	cutOff = fault{"cut off", itsLink, false, func(c *campaign, m *machine) func() { return c.net.unplug(m.host) }}
	parted = fault{"cut off from the other servers", itsLink, false, func(c *campaign, m *machine) func() {
		var others []int
		for _, other := range c.servers {
			if other != m {
				others = append(others, other.host)
			}
		}
		return c.net.part(m.host, others...)
	}}
	filled = fault{"with a full disk", itsDisk, false, func(c *campaign, m *machine) func() { return c.fill(m.disk) }}
)

// blow is a fault in a storm's plan.
type blow struct {
	fault
	// role is "server" or "worker", and choice decides which one.
	role   string
	choice int
	// It comes a delay after so many runs of tasks, and lasts for a time.
	runs         int
	delay, lasts time.Duration

	// due is when it is to come or, once it has heal, to be healed.
	due  time.Time
	heal func()
}

// storm is the faults of a campaign. The seed fixes their kinds, order and lengths, and the points in
// the job at which they come. What they meet there differs from run to run.
type storm struct {
	*campaign
	ahead, raging []*blow
	counts        map[string]int
	overlapping   int
}

// newStorm deals every kind of fault once for each 20,000 tasks, or part of that.
func newStorm(c *campaign, seed int) *storm {
	random := rand.New(rand.NewPCG(uint64(seed), uint64(len(c.servers))))
	kinds := map[string][]fault{"server": {killed, frozen, cutOff, filled}, "worker": {killed, crashed, frozen, cutOff, filled}}
	if len(c.servers) > 1 {
		kinds["server"] = append(kinds["server"], parted)
	}
	s := &storm{campaign: c, counts: map[string]int{}}
	for range setting(c.t, "SHEAF_ROUNDS", 1+(c.tasks-1)/20_000) {
		for _, role := range []string{"server", "worker"} {
			for _, kind := range kinds[role] {
				b := &blow{fault: kind, role: role, choice: random.IntN(1 << 20), delay: time.Duration(random.IntN(1000)) * time.Millisecond}
				// Most are over before anybody is given up for lost, and a third outlast every lease.
				if b.lasts = time.Duration(100+random.IntN(3000)) * time.Millisecond; random.IntN(3) == 0 {
					b.lasts += 11 * time.Second
				}
				s.ahead = append(s.ahead, b)
			}
		}
	}
	random.Shuffle(len(s.ahead), func(i, j int) { s.ahead[i], s.ahead[j] = s.ahead[j], s.ahead[i] })
	// A lone server is killed early, so that its last life is long enough to measure.
	if len(c.servers) == 1 {
		for i, b := range s.ahead {
			for early := len(s.ahead) * 2 / 5; i >= early && b.fatal && b.role == "server"; b = s.ahead[i] {
				j := random.IntN(early)
				s.ahead[i], s.ahead[j] = s.ahead[j], b
			}
		}
	}
	for i, b := range s.ahead {
		if b.runs = (i + 1) * (c.tasks - lateTasks) / (len(s.ahead) + 1); i > 0 && random.IntN(2) == 0 {
			b.runs = s.ahead[i-1].runs
		}
	}
	return s
}

func (s *storm) over() bool { return len(s.ahead)+len(s.raging) == 0 }

// blow heals and starts the faults that are due.
func (s *storm) blow(runs int) {
	s.raging = slices.DeleteFunc(s.raging, func(b *blow) bool {
		healed := time.Now().After(b.due)
		if healed {
			b.heal()
		}
		return healed
	})
	before := len(s.ahead)
	s.ahead = slices.DeleteFunc(s.ahead, func(b *blow) bool {
		if b.due.IsZero() && runs >= b.runs {
			b.due = time.Now().Add(b.delay)
		}
		return !b.due.IsZero() && time.Now().After(b.due) && s.strike(b, runs)
	})
	if before > 0 && len(s.ahead) == 0 {
		s.open("calm")
	}
}

// strike starts a fault, unless no machine is open to it now.
func (s *storm) strike(b *blow, runs int) bool {
	all := map[string][]*machine{"server": s.servers, "worker": s.workers}[b.role]
	open := slices.DeleteFunc(slices.Clone(all), func(m *machine) bool {
		return m.ailing[b.part] || b.fatal && len(all) > 1 && m == all[0] // the first is measured throughout
	})
	if len(open) == 0 {
		return false
	}
	m := open[b.choice/3%len(open)]
	if leader := s.leader(); b.choice%3 > 0 && slices.Contains(open, leader) {
		m = leader
	}
	s.t.Logf("%s, after %d runs: %s %s for %v", time.Now().Format(time.TimeOnly), runs, m.name, b.name, b.lasts)
	heal := b.befall(s.campaign, m)
	m.ailing[b.part], b.due = true, time.Now().Add(b.lasts)
	b.heal = func() { heal(); m.ailing[b.part] = false }
	s.counts[b.role+" "+b.name]++
	s.overlapping += min(len(s.raging), 1)
	s.raging = append(s.raging, b)
	return true
}

func (s *storm) report() {
	var kinds []string
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(s.counts)) {
		kinds, total = append(kinds, fmt.Sprint(s.counts[kind], " ", kind)), total+s.counts[kind]
	}
	s.t.Logf("%d faults, of which %d came during another: %s", total, s.overlapping, strings.Join(kinds, ", "))
}

var leadingTerm = regexp.MustCompile(`leading the grid term=(\d+)`)

// leader is the server that last took the lead. It goes by their logs, since the grid may not answer.
func (c *campaign) leader() *machine {
	leader, latest := c.servers[0], 0
	for _, m := range c.servers {
		for _, found := range leadingTerm.FindAllStringSubmatch(m.daemon().stderr(), -1) {
			if term, _ := strconv.Atoi(found[1]); term > latest {
				leader, latest = m, term
			}
		}
	}
	return leader
}
