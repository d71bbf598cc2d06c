package core

import "sheaf/internal/wire"

const pageSize = 16

// attemptTable finds the attempts that are under way by their ids. Ids come in order, so pages of
// neighbours keep the map small enough for the processor's cache, which a plain one is not.
type attemptTable struct {
	pages map[wire.AttemptID]*attemptPage
	count int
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

func (t *attemptTable) add(a *attempt) {
	page := t.pages[a.Attempt/pageSize]
	if page == nil {
		page = &attemptPage{}
		t.pages[a.Attempt/pageSize] = page
	}
	page.attempts[a.Attempt%pageSize], page.count, t.count = a, page.count+1, t.count+1
}

func (t *attemptTable) remove(a *attempt) {
	page := t.pages[a.Attempt/pageSize]
	if page.attempts[a.Attempt%pageSize], page.count, t.count = nil, page.count-1, t.count-1; page.count == 0 {
		delete(t.pages, a.Attempt/pageSize)
	}
}
