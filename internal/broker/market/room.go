package market

// room is a provider's free CPUs, as one pass over the queue uses them up. The provider places
// tasks as it likes, so this is an estimate, which its next reports put right.
type room []space

type space struct {
	Machines
	// pool counts the free CPUs of all these machines together.
	pool int
}

// roomAt is what a provider has reported, less what is kept for offers.
func (m *Market) roomAt(p *provider) room {
	r := make(room, len(p.report.Machines))
	for i, k := range p.report.Machines {
		r[i] = space{k, k.Count * k.Free}
	}
	for _, e := range m.offered {
		if e.offer.Provider == p.name {
			r.take(e.needs, e.Tasks)
		}
	}
	return r
}

// places is how many times one worker's part of a task fits now.
func (s space) places(n Needs) int {
	if s.pool == 0 || !n.fitOn(s.Machines) {
		return 0
	}
	return min(s.Count*(s.Free/n.cpus()), s.pool/n.cpus())
}

// has reports whether one task could start.
func (r room) has(n Needs) bool {
	workers := 0
	for _, s := range r {
		workers += min(s.Count, s.places(n))
	}
	return workers >= n.nodes()
}

// take uses up the room of so many tasks, or all that there is for them.
func (r room) take(n Needs, tasks int64) {
	left := tasks * int64(n.nodes())
	for i := range r {
		taken := min(left, int64(r[i].places(n)))
		r[i].pool -= int(taken) * n.cpus()
		left -= taken
	}
}

// reserve closes the machines that an application waits for to those behind it, which would
// otherwise take each CPU as it came free, and starve it.
func (r room) reserve(n Needs) {
	for i := range r {
		if n.fitOn(r[i].Machines) {
			r[i].pool = 0
		}
	}
}
