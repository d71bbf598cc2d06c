package sim

import (
	"container/list"

	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/spec"
)

// cache is the inputs that a machine keeps, also while it is away.
type cache struct {
	// limit is 0 if there is none.
	limit, used int64
	entries     map[string]*entry
	// recent has the entries, the least recently claimed first.
	recent list.List
}

// entry is content that is there, or that has its space and perhaps some of its pieces.
type entry struct {
	spec.Content
	// have has the pieces that are there.
	have *bitset.BitSet
	// pins counts the claims and downloads that keep it, and ahead the queued attempts that would like to.
	pins, ahead int
	// coming is set while content that is not notable is on its way.
	coming bool
	place  *list.Element
}

func (e *entry) whole() bool   { return e.have.All() }
func (e *entry) notable() bool { return e.Size >= spec.Notable }

// bytes is the size of some pieces, which are as even as can be.
func (e *entry) bytes(pieces []int) (sum int64) {
	n := int64(e.Pieces())
	for _, piece := range pieces {
		if sum += e.Size / n; int64(piece) < e.Size%n {
			sum++
		}
	}
	return sum
}

// claim pins an entry for each of some contents, and returns those and what it evicted for them.
// If there is no space it returns nil, and changes nothing. A claim that is made ahead of need
// leaves alone what others have fetched ahead, and any other evicts that last.
func (c *cache) claim(contents []spec.Content, ahead bool) (claimed, evicted []*entry) {
	var there []*entry
	excess := c.used - c.limit
	for _, content := range contents {
		if e := c.entries[content.Blob]; e != nil {
			there, e.pins = append(there, e), e.pins+1
		} else {
			excess += content.Size
		}
	}
	for _, awaited := range []bool{false, true} {
		for place := c.recent.Front(); place != nil && c.limit > 0 && excess > 0 && (!awaited || !ahead); place = place.Next() {
			if e := place.Value.(*entry); e.pins == 0 && (e.ahead > 0) == awaited {
				evicted, excess = append(evicted, e), excess-e.Size
			}
		}
	}
	for _, e := range there {
		e.pins--
	}
	if c.limit > 0 && excess > 0 {
		return nil, nil
	}
	for _, e := range evicted {
		delete(c.entries, e.Blob)
		c.recent.Remove(e.place)
		c.used -= e.Size
	}
	for _, content := range contents {
		claimed = append(claimed, c.pin(content))
	}
	return claimed, evicted
}

func (c *cache) pin(content spec.Content) *entry {
	e := c.entries[content.Blob]
	if e == nil {
		e = &entry{Content: content, have: bitset.New(uint(content.Pieces()))}
		c.entries[e.Blob], c.used, e.place = e, c.used+e.Size, c.recent.PushBack(e)
	}
	e.pins++
	c.recent.MoveToBack(e.place)
	return e
}
