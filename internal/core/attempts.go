package core

import "sheaf/internal/wire"

const (
	pageSize = 16
	maxSpare = 4096
)

// attemptTable finds the attempts that are under way by their ids. Ids come in order, so pages of
// neighbours keep the map small enough for the processor's cache, which a plain one is not.
type attemptTable struct {
	pages map[wire.AttemptID]*attemptPage
	count int
	// Attempts that have ended are used again from the next round on, since that memory is near.
	ended, spare []*attempt
}

type attemptPage struct {
	count    int
	attempts [pageSize]*attempt
}

// get returns nil for an id that is not under way.
func (t *attemptTable) get(id wire.AttemptID) *attempt {
	if page := t.pages[id/pageSize]; page != nil {
		return page.attempts[id%pageSize]
	}
	return nil
}

func (t *attemptTable) add(value attempt) (a *attempt) {
	if last := len(t.spare) - 1; last >= 0 {
		a, t.spare = t.spare[last], t.spare[:last]
	} else {
		a = new(attempt)
	}
	*a = value
	page := t.pages[a.Attempt/pageSize]
	if page == nil {
		page = &attemptPage{}
		t.pages[a.Attempt/pageSize] = page
	}
	page.attempts[a.Attempt%pageSize], page.count, t.count = a, page.count+1, t.count+1
	return a
}

func (t *attemptTable) remove(a *attempt) {
	page := t.pages[a.Attempt/pageSize]
	if page.attempts[a.Attempt%pageSize], page.count, t.count = nil, page.count-1, t.count-1; page.count == 0 {
		delete(t.pages, a.Attempt/pageSize)
	}
	if cap(a.founded.attempts) <= 1 && len(t.ended)+len(t.spare) < maxSpare { // or else its race may live on
		t.ended = append(t.ended, a)
	}
}

func (t *attemptTable) endRound() {
	for _, a := range t.ended {
		*a = attempt{}
	}
	t.spare, t.ended = append(t.spare, t.ended...), t.ended[:0]
}
