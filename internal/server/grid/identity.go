package grid

import (
	"time"

	"sheaf/client"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/present"
	"sheaf/internal/trust"
)

// This file makes tokens, and takes rights away.

// Expiry is the end, in Unix seconds, of a grant that is to last so long from now.
func Expiry(lifetime time.Duration) int64 { return time.Now().Add(lifetime).Unix() + 1 }

// Issue makes a token for a grant, inside a round.
func (g *Grid) Issue(by audit.Actor, grant trust.Grant, addresses []string) (*client.Token, error) {
	token := trust.NewToken(grant.Kind, g.Registry.Authority.Pin(), addresses)
	grant.Digest, grant.Created = token.Digest(), time.Now().Unix()
	answer := present.Token(&g.Registry, grant, 0)
	answer.Token, answer.Addresses = token.Encode(), addresses
	detail := present.TokenPurpose(answer)
	if grant.Expires != 0 {
		detail += ", until " + answer.Expires.Format(time.RFC3339)
	}
	g.Audit(by, "token.create", answer.ID, detail)
	return &answer, g.Identify(trust.Fact{Granted: &grant})
}

// LocalRequest asks for the login of a server's home or, without a key, a token for its own worker.
type LocalRequest struct {
	Key []byte `json:"key,omitempty"`
	// Previous is a login that will do if it is still good. The answer then has no token.
	Previous trust.Digest `json:"previous"`
}

// IssueLocal makes a token that is used beside a server, in a round of its own.
func (g *Grid) IssueLocal(r LocalRequest) (issued *client.Token, err error) {
	grant := trust.Grant{Kind: trust.JoinToken, Expires: Expiry(time.Hour), Local: true}
	if r.Key != nil {
		grant = trust.Grant{Kind: trust.UserToken, Name: trust.Owner, Key: r.Key, Local: true}
	}
	issued = &client.Token{}
	err = g.Do(func() (err error) {
		if _, err = g.Registry.Authenticate(r.Previous, time.Now()); err != nil {
			issued, err = g.Issue(audit.Server, grant, nil)
		}
		return err
	})
	return issued, err
}

// Guard has reconsider called, with the lock, after each change that may take rights away, until leave is.
func (g *Grid) Guard(reconsider func()) (leave func()) {
	g.guards.Store(&reconsider, nil)
	return func() { g.guards.Delete(&reconsider) }
}

// Withdraw is Identify for a fact that may take rights away.
func (g *Grid) Withdraw(fact trust.Fact) error {
	err := g.Identify(fact)
	for reconsider := range g.guards.Range {
		(*reconsider.(*func()))()
	}
	return err
}
