package report

import (
	"cmp"
	"container/heap"
	"slices"

	"sheaf/internal/lab/sim"
)

// block is a range of slots, or of lanes, that stops short of hi.
type block struct{ lo, hi int }

// stay is the time for which one attempt holds its slots: its bar, and any for fetching.
type stay struct {
	bars     []sim.Bar
	to       float64
	fetching bool // it has no other bar so far
	slots    []block
}

// pack gives slots to the attempts of one machine, whose bars it reorders. An attempt gets
// adjacent slots if there are any, and otherwise the lowest that are free. If too few are
// free it gets fewer, and if none, no place at all.
func pack(bars []sim.Bar, slots int) []*stay {
	stays := gather(bars)
	free := freeSlots{{0, slots}}
	var held byEnd
	for _, s := range stays {
		first := s.bars[0]
		for len(held) > 0 && held[0].to <= first.From*(1+1e-12) {
			for _, b := range heap.Pop(&held).(*stay).slots {
				free.give(b)
			}
		}
		s.slots = free.take(max(first.CPUs, 1))
		heap.Push(&held, s)
	}
	return stays
}

// gather returns stays in order of their starts. A bar for fetching may lie just before its
// attempt's bar or within it.
func gather(bars []sim.Bar) []*stay {
	slices.SortStableFunc(bars, func(a, b sim.Bar) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Task, b.Task), cmp.Compare(a.To, b.To))
	})
	var stays []*stay
	latest := map[[2]int]*stay{}
	for _, b := range bars {
		task, fetching := [2]int{b.Job, b.Task}, b.Activity == sim.Fetching
		s := latest[task]
		joins := s != nil && (s.fetching && !fetching && b.From <= s.to || !s.fetching && fetching && b.To <= s.to)
		if !joins {
			s = &stay{fetching: true}
			latest[task], stays = s, append(stays, s)
		}
		s.bars, s.to, s.fetching = append(s.bars, b), max(s.to, b.To), s.fetching && fetching
	}
	return stays
}

// freeSlots are in order, and do not touch.
type freeSlots []block

func (f *freeSlots) take(n int) []block {
	var taken []block
	i := max(slices.IndexFunc(*f, func(b block) bool { return b.hi-b.lo >= n }), 0)
	for n > 0 && i < len(*f) {
		b := &(*f)[i]
		k := min(n, b.hi-b.lo)
		taken = append(taken, block{b.lo, b.lo + k})
		b.lo, n = b.lo+k, n-k
		if b.lo == b.hi {
			*f = slices.Delete(*f, i, i+1)
		}
	}
	return taken
}

func (f *freeSlots) give(b block) {
	from, _ := slices.BinarySearchFunc(*f, b.lo, func(b block, lo int) int { return cmp.Compare(b.lo, lo) })
	to := from
	if from > 0 && (*f)[from-1].hi == b.lo {
		from--
		b.lo = (*f)[from].lo
	}
	if to < len(*f) && (*f)[to].lo == b.hi {
		b.hi = (*f)[to].hi
		to++
	}
	*f = slices.Replace(*f, from, to, b)
}

type byEnd []*stay

func (h byEnd) Len() int           { return len(h) }
func (h byEnd) Less(i, j int) bool { return h[i].to < h[j].to }
func (h byEnd) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byEnd) Push(s any)        { *h = append(*h, s.(*stay)) }
func (h *byEnd) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
