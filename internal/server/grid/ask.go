package grid

import (
	"context"
	"sync"
	"time"

	"sheaf/internal/wire"
)

// askTimeout is how long a worker has to answer a question.
const askTimeout = 2 * time.Second

// asker matches workers' answers to the questions that they were asked.
type asker struct {
	mu      sync.Mutex
	last    uint64
	waiting map[asked]chan *wire.Answer
}

type asked struct {
	worker string
	id     uint64
}

// Ask puts a question to a worker. It returns nil if no answer comes.
func (g *Grid) Ask(ctx context.Context, worker string, question wire.Question) *wire.Answer {
	a, answer := &g.asker, make(chan *wire.Answer, 1)
	a.mu.Lock()
	if a.waiting == nil {
		// Numbers start anew with each grid, and must not meet a late answer.
		a.waiting, a.last = map[asked]chan *wire.Answer{}, uint64(g.epoch.UnixNano())
	}
	a.last++
	question.ID = a.last
	a.waiting[asked{worker, question.ID}] = answer
	a.mu.Unlock()
	defer a.take(asked{worker, question.ID})

	g.Bus.Send(worker, &wire.Down{Question: &question})
	select {
	case reply := <-answer:
		return reply
	case <-ctx.Done():
	case <-time.After(askTimeout):
	}
	return nil
}

func (a *asker) take(key asked) chan *wire.Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	answer := a.waiting[key]
	delete(a.waiting, key)
	return answer
}

func (a *asker) deliver(worker string, reply *wire.Answer) {
	if answer := a.take(asked{worker, reply.ID}); answer != nil {
		answer <- reply
	}
}
