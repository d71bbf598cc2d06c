package sim

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// network carries bytes between two machines, of which nil is the server.
type network interface {
	// send calls done once some bytes have arrived. If that takes no time, it may do so at once
	// and return nil.
	send(from, to *machine, bytes float64, done func()) *transfer
	// cancel ends a transfer, which may be nil or over.
	cancel(t *transfer)
}

// pipe is the network of a world in which only the server's link is shared. All transfers go at one
// rate, so it only counts the bytes that a transfer would have moved had it been under way all along.
type pipe struct {
	run *run
	// transfers are in order of their ends, the first to end last.
	transfers []*transfer
	moved     float64
	since     time.Duration
	version   int
}

type transfer struct {
	end  float64 // in the pipe's count
	done func()
	flow // in a mesh
}

func (p *pipe) rate() float64 {
	n := p.run.world.Network
	return min(cmp.Or(n.Link, math.Inf(1)), cmp.Or(n.Server, math.Inf(1))/float64(max(len(p.transfers), 1)))
}

func (p *pipe) send(_, _ *machine, bytes float64, done func()) *transfer {
	if bytes == 0 || math.IsInf(p.rate(), 1) {
		done()
		return nil
	}
	p.catchUp()
	t := &transfer{end: p.moved + bytes, done: done}
	i, _ := slices.BinarySearchFunc(p.transfers, t, func(a, b *transfer) int { return cmp.Compare(b.end, a.end) })
	p.transfers = slices.Insert(p.transfers, i, t)
	p.retime()
	return t
}

func (p *pipe) cancel(t *transfer) {
	if t == nil {
		return
	}
	if i := slices.Index(p.transfers, t); i >= 0 {
		p.catchUp()
		p.transfers = slices.Delete(p.transfers, i, i+1)
		p.retime()
	}
}

func (p *pipe) catchUp() {
	if len(p.transfers) > 0 {
		p.moved += p.rate() * (p.run.now - p.since).Seconds()
	}
	p.since = p.run.now
}

func (p *pipe) retime() {
	if p.version++; len(p.transfers) == 0 {
		p.moved = 0
		return
	}
	version, first := p.version, p.transfers[len(p.transfers)-1]
	p.run.after((first.end-p.moved)/p.rate(), func() {
		if version == p.version {
			p.catchUp()
			p.transfers = p.transfers[:len(p.transfers)-1]
			p.retime()
			first.done()
		}
	})
}
