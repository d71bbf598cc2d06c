package api

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/relay"
	"sheaf/internal/server/grid"
	"sheaf/internal/wire"
)

// This file splices a user's connection to that of their interactive job, and a leader's to its
// member's. Package relay has what they say to each other.

// meeting names two sides that may be spliced: an interactive job and its user, or a member and its leader.
// Each side's is made from what it has proved to be, so that is all the check there need be.
type meeting struct {
	job            int64
	leader, member wire.AttemptID
}

// meetings has the places at which somebody waits.
type meetings struct {
	mu     sync.Mutex
	places map[meeting]*meetingPlace
}

// meetingPlace passes to the answering side a channel, on which that hands over its connection, or nil.
type meetingPlace struct {
	callers chan chan io.ReadWriteCloser
	present int
}

func (m *meetings) enter(key meeting) (place *meetingPlace, leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.places == nil {
		m.places = map[meeting]*meetingPlace{}
	}
	if place = m.places[key]; place == nil {
		place = &meetingPlace{callers: make(chan chan io.ReadWriteCloser)}
		m.places[key] = place
	}
	place.present++
	return place, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if place.present--; place.present == 0 {
			delete(m.places, key)
		}
	}
}

// attach is a user's side. Whoever else may see or cancel the job cannot type into it.
func (c *call) attach() error {
	id, job, err := c.job()
	switch {
	case err != nil:
		return err
	case job.Owner != c.grant.Name:
		return refusal.New(client.CodeForbidden, "job %d is %s's, and only its own user can attach to it", id, job.Owner)
	case !job.Run.Interactive():
		return refusal.New(client.CodeConflict, "job %d is not interactive: `sheaf logs --follow %[1]d` shows its output", id)
	}
	return c.meet(meeting{job: id}, true)
}

// awaitUser is an interactive attempt's side.
func (c *call) awaitUser() error {
	a, err := c.ownAttempt()
	if err != nil {
		return err
	} else if a.Leader != 0 {
		return refusal.New(client.CodeForbidden, "a user attaches to a task's leader, and attempt %d is only a member", a.Attempt)
	}
	return c.meet(meeting{job: a.Job}, false)
}

// reachMember is a leader's side.
func (c *call) reachMember() error {
	a, err := c.ownAttempt()
	if err != nil {
		return err
	}
	member, _ := strconv.ParseUint(c.r.PathValue("member"), 10, 64)
	return c.meet(meeting{leader: a.Attempt, member: wire.AttemptID(member)}, true)
}

// awaitLeader is a member's side. A leader is one of its own members.
func (c *call) awaitLeader() error {
	a, err := c.ownAttempt()
	if err != nil {
		return err
	} else if a.Leader == 0 {
		a.Leader = a.Attempt
	}
	return c.meet(meeting{leader: a.Leader, member: a.Attempt}, false)
}

// meet waits for the other side. The request of the one that is calling carries the splice.
func (c *call) meet(key meeting, calling bool) error {
	if c.r.Header.Get("Upgrade") != relay.Protocol {
		return refusal.New(client.CodeInvalid, "this needs the header `Upgrade: %s`: use the same version of sheaf as the server", relay.Protocol)
	}
	place, leave := c.meetings.enter(key)
	defer leave()
	calls, answers := place.callers, place.callers
	if calling {
		answers = nil
	} else {
		calls = nil
	}
	handover := make(chan io.ReadWriteCloser, 1)
	select {
	case caller := <-answers:
		caller <- c.upgrade()
	case calls <- handover:
		if far := <-handover; far == nil {
			return refusal.New(client.CodeBusy, "the other side has just left")
		} else if near := c.upgrade(); near == nil {
			_ = far.Close()
		} else {
			c.splice(near, far)
		}
	case <-time.After(relay.Hold):
		return refusal.New(client.CodeBusy, "the other side is not there yet")
	case <-c.Life.Done():
		return grid.ErrStopped
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
	return nil
}

// splice lasts no longer than the grid, or the caller's right to it.
func (c *call) splice(near, far io.ReadWriteCloser) {
	ctx, cancel := context.WithCancel(c.Life)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	relay.Splice(ctx, near, far)
}

// upgrade takes the connection over from HTTP. It returns nil if that has broken.
func (c *call) upgrade() io.ReadWriteCloser {
	conn, buffered, err := http.NewResponseController(c.w).Hijack()
	if err != nil {
		return nil
	}
	if _, err := fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", relay.Protocol); err != nil {
		_ = conn.Close()
		return nil
	}
	return hijacked{conn, buffered.Reader}
}

// hijacked is a connection, with what HTTP had read ahead of it.
type hijacked struct {
	net.Conn
	in *bufio.Reader
}

func (h hijacked) Read(p []byte) (int, error) { return h.in.Read(p) }
