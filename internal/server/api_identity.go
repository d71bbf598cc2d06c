package server

import (
	"cmp"
	"net"
	"time"

	"sheaf/client"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// The lifetimes of tokens, unless another is asked for.
const (
	joinLifetime  = 7 * 24 * time.Hour
	ownerLifetime = 24 * time.Hour
)

// issue makes a token. A lifetime of 0 is for ever.
func (s *Server) issue(kind trust.Kind, user string, lifetime time.Duration, addresses []string) (*client.Token, error) {
	g, err := s.current()
	if err != nil {
		return nil, err
	}
	token := trust.NewToken(kind, s.authority.Pin(), addresses)
	answer := &client.Token{Token: token.Encode(), Addresses: addresses}
	grant := &trust.Grant{Digest: token.Digest(), Kind: kind, Name: user}
	if lifetime > 0 {
		grant.Expires = time.Now().Add(lifetime).Unix() + 1
		answer.Expires = time.Unix(grant.Expires, 0).UTC()
	}
	return answer, g.do(func() error { return g.identify(trust.Fact{Granted: grant}) })
}

// OwnerToken returns the token with which the server's own home acts as the owner.
// If the previous one, which may be empty, is still good, only its addresses change.
func (s *Server) OwnerToken(previous string) (string, error) {
	g, err := s.current()
	if err != nil {
		return "", err
	}
	token, err := trust.ParseToken(previous)
	if err == nil {
		err = g.read(func() error {
			_, err := g.registry.Authenticate(token, time.Now())
			return err
		})
	}
	if err == nil {
		token.Addresses = s.homeAddresses()
		return token.Encode(), nil
	}
	issued, err := s.issue(trust.UserToken, trust.Owner, 0, s.homeAddresses())
	if err != nil {
		return "", err
	}
	return issued.Token, nil
}

// JoinToken returns a token for a worker that is about to start in this process.
func (s *Server) JoinToken() (string, error) {
	issued, err := s.issue(trust.JoinToken, "", time.Hour, s.homeAddresses())
	if err != nil {
		return "", err
	}
	return issued.Token, nil
}

func (c *call) createToken() error {
	var request client.TokenSpec
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := c.needOwner("make tokens"); err != nil {
		return err
	}
	kind, user, lifetime := trust.JoinToken, "", joinLifetime
	switch {
	case request.Kind == "owner":
		kind, user, lifetime = trust.UserToken, trust.Owner, ownerLifetime
	case request.Kind != "worker":
		return refuse(client.CodeInvalid, "a token's kind is worker or owner, not %q", request.Kind)
	}
	if request.Lifetime < 0 || len(request.Addresses) > maxAddresses {
		return refuse(client.CodeInvalid, "a token needs a positive lifetime and at most %d addresses", maxAddresses)
	}
	addresses := c.server.addresses
	if len(request.Addresses) > 0 {
		_, port, _ := net.SplitHostPort(c.server.bound)
		addresses = advertised(request.Addresses, "", port)
	}
	token, err := c.server.issue(kind, user, cmp.Or(request.Lifetime.Duration(), lifetime), addresses)
	if err != nil {
		return err
	}
	return c.reply(token)
}

func (c *call) login() error {
	token, err := c.server.issue(trust.UserToken, c.grant.Name, 0, c.token.Addresses)
	if err != nil {
		return err
	}
	return c.reply(token)
}

func (c *call) logout() error {
	if err := c.do(func() error { return c.identify(trust.Fact{Revoked: &c.grant.Digest}) }); err != nil {
		return err
	}
	return c.reply(struct{}{})
}

// join binds a worker's name to its key, and gives it its own credential.
func (c *call) join() error {
	var application trust.Application
	if err := c.decode(&application); err != nil {
		return err
	}
	if application.Protocol != wire.Protocol {
		return refuse(client.CodeConflict, "the worker speaks protocol %d and the server %d: use the same version of sheaf on both",
			application.Protocol, wire.Protocol)
	}
	token := trust.NewToken(trust.MachineToken, c.server.authority.Pin(), c.token.Addresses)
	err := c.do(func() error {
		if err := c.registry.Admit(application); err != nil {
			return refuse(client.CodeConflict, "%v", err)
		}
		return c.identify(trust.Fact{Joined: &trust.Member{Name: application.Name, Key: application.Key, Credential: token.Digest()}})
	})
	if err != nil {
		return err
	}
	return c.reply(client.Token{Token: token.Encode(), Addresses: token.Addresses})
}

func (c *call) needOwner(what string) error {
	if c.grant.Name != trust.Owner {
		return refuse(client.CodeForbidden, "only the grid's owner can %s", what)
	}
	return nil
}
