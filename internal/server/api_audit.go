package server

import (
	"context"
	"net"
	"time"

	"sheaf/client"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/present"
)

func (c *call) actor() audit.Actor {
	host, _, err := net.SplitHostPort(c.r.RemoteAddr)
	if err != nil {
		host = "inside"
	}
	return audit.Actor{User: c.grant.Name, Token: c.grant.Digest.ID(), Address: host}
}

// audit puts an administrative act on record. Call it inside the round that does the act, so that
// both are durable or neither is.
func (s *store) audit(by audit.Actor, action, target, detail string) {
	s.auditFacts = append(s.auditFacts, s.auditLog.Add(by, action, target, detail))
}

// expireAudit drops the pages from before some time. Their blobs then go as orphans.
func (g *grid) expireAudit(before time.Time) error {
	return g.read(func() (err error) {
		if g.auditLog.Expire(before) {
			err = g.writeCheckpoint(context.Background())
			g.broken = err != nil
		}
		return err
	})
}

func (c *call) showAudit() error {
	last, err := c.number("last", 0)
	if err != nil {
		return err
	}
	var log audit.Log
	if err := c.read(func() error { log = c.auditLog; return nil }); err != nil {
		return err
	}
	lines := c.lines()
	return log.Each(c.blobs, last, func(e audit.Entry) error {
		return lines.Encode(client.AuditEntry{
			Seq: e.Seq, Time: present.Instant(e.At), User: e.By.User, Token: e.By.Token, Address: e.By.Address, Action: e.Action, Target: e.Target, Detail: e.Detail,
		})
	})
}
