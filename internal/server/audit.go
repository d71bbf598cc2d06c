package server

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/trust"
)

const (
	// auditKeep is how long an entry of the audit log is kept at least.
	auditKeep = 366 * 24 * time.Hour
	// From auditPage entries on, a checkpoint moves them out of memory and into a blob.
	auditPage      = 500
	maxAuditDetail = 4096
)

// actor is who does something, with the id of which token, and from where.
type actor struct {
	User    string `cbor:"1,keyasint,omitempty"`
	Token   string `cbor:"2,keyasint,omitempty"`
	Address string `cbor:"3,keyasint,omitempty"`
}

// theServer acts when no request does.
var theServer = actor{User: trust.Server}

func (c *call) actor() actor {
	host, _, err := net.SplitHostPort(c.r.RemoteAddr)
	if err != nil {
		host = "inside"
	}
	return actor{User: c.grant.Name, Token: c.grant.Digest.ID(), Address: host}
}

type auditEntry struct {
	Seq uint64 `cbor:"1,keyasint"`
	// At is in Unix microseconds.
	At     int64  `cbor:"2,keyasint"`
	By     actor  `cbor:"3,keyasint"`
	Action string `cbor:"4,keyasint"`
	Target string `cbor:"5,keyasint,omitempty"`
	Detail string `cbor:"6,keyasint,omitempty"`
}

// auditLog is the sum of the entries, and encodes as its own checkpoint.
type auditLog struct {
	Last   uint64       `cbor:"1,keyasint,omitempty"`
	Pages  []pageOfLog  `cbor:"2,keyasint,omitempty"`
	Recent []auditEntry `cbor:"3,keyasint,omitempty"`
	// facts are the entries of the current round.
	facts []auditEntry
}

// pageOfLog names a blob of entries, and gives the number and the time of its last.
type pageOfLog struct {
	Blob string `cbor:"1,keyasint"`
	Last uint64 `cbor:"2,keyasint"`
	At   int64  `cbor:"3,keyasint"`
}

type storedPage struct {
	Version int          `cbor:"1,keyasint"`
	Entries []auditEntry `cbor:"2,keyasint"`
}

// audit puts an administrative act on record. Call it inside the round that does the act, so that
// both are durable or neither is. By is c.actor() or theServer, and an action is NOUN.VERB.
func (g *grid) audit(by actor, action, target, detail string) {
	l := &g.auditLog
	e := auditEntry{l.Last + 1, time.Now().UnixMicro(), by, action, target, detail[:min(len(detail), maxAuditDetail)]}
	l.apply(e)
	l.facts = append(l.facts, e)
}

func (l *auditLog) apply(e auditEntry) { l.Last, l.Recent = e.Seq, append(l.Recent, e) }

// turnPage moves the recent entries into a blob, if they are many. A checkpoint must follow.
func (l *auditLog) turnPage(blobs *blob.Store) error {
	if len(l.Recent) < auditPage {
		return nil
	}
	name, err := blobs.PutBytes(codec.Marshal(storedPage{formatVersion, l.Recent}))
	if err == nil {
		l.Pages, l.Recent = append(l.Pages, pageOfLog{name, l.Last, l.Recent[len(l.Recent)-1].At}), nil
	}
	return err
}

// expireAudit drops the pages from before some time. Their blobs then go as orphans.
func (g *grid) expireAudit(before time.Time) error {
	return g.read(func() error {
		l, old := &g.auditLog, 0
		for old < len(l.Pages) && l.Pages[old].At < before.UnixMicro() {
			old++
		}
		if old == 0 {
			return nil
		}
		l.Pages = slices.Clone(l.Pages[old:])
		err := g.writeCheckpoint(context.Background())
		g.broken = err != nil
		return err
	})
}

func (c *call) showAudit() error {
	last, err := c.number("last", 0)
	if err != nil {
		return err
	}
	var l auditLog // entries and pages are only ever appended, so a shallow copy stays as it is
	if err := c.read(func() error { l = c.auditLog; return nil }); err != nil {
		return err
	}
	var after uint64
	if last > 0 {
		after = l.Last - min(uint64(last), l.Last)
	}
	lines := c.lines()
	send := func(entries []auditEntry) (err error) {
		for _, e := range entries {
			if e.Seq > after && err == nil {
				err = lines.Encode(client.AuditEntry{
					Seq: e.Seq, Time: instant(e.At), User: e.By.User, Token: e.By.Token, Address: e.By.Address, Action: e.Action, Target: e.Target, Detail: e.Detail,
				})
			}
		}
		return err
	}
	for _, p := range l.Pages {
		if p.Last <= after {
			continue
		}
		var page storedPage
		data, err := c.blobs.Read(p.Blob)
		if err == nil {
			err = decodeVersioned("a page", data, &page, &page.Version)
		}
		if err != nil {
			return fmt.Errorf("the audit log up to entry %d cannot be read (%w): restore that file from a backup, or ask for fewer entries", p.Last, err)
		} else if err := send(page.Entries); err != nil {
			return err
		}
	}
	return send(l.Recent)
}
