package server

import (
	"sync"

	"sheaf/internal/blob"
)

// maxOpenLists bounds the files that lists keeps open.
const maxOpenLists = 128

// lists reads rows from the lists that jobs are using.
type lists struct {
	blobs *blob.Store

	mu   sync.Mutex
	open map[string]*blob.List
}

func (l *lists) row(id string, row int64) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := l.open[id]
	if list == nil {
		var err error
		if list, err = l.blobs.OpenList(id); err != nil {
			return nil, err
		}
		if l.open == nil || len(l.open) >= maxOpenLists {
			l.closeAll()
		}
		l.open[id] = list
	}
	return list.Row(row)
}

func (l *lists) closeAll() {
	for _, list := range l.open {
		_ = list.Close() // it was only read
	}
	l.open = map[string]*blob.List{}
}

func (l *lists) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeAll()
}
