package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"sheaf/client"
	"sheaf/internal/rest"
	"sheaf/internal/server/audit"
	"sheaf/internal/trust"
	"sheaf/internal/wait"
)

// This file makes the tokens that are used beside a server, which in a cluster its leader issues.

// localRequest asks for the login of a server's home or, without a key, a token for its own worker.
type localRequest struct {
	Key []byte `json:"key,omitempty"`
	// Previous is a login that will do if it is still good. The answer then has no token.
	Previous trust.Digest `json:"previous"`
}

func (g *grid) issueLocal(r localRequest) (issued *client.Token, err error) {
	grant := trust.Grant{Kind: trust.JoinToken, Expires: expiry(time.Hour), Local: true}
	if r.Key != nil {
		grant = trust.Grant{Kind: trust.UserToken, Name: trust.Owner, Key: r.Key, Local: true}
	}
	issued = &client.Token{}
	err = g.do(func() (err error) {
		if _, err = g.registry.Authenticate(r.Previous, time.Now()); err != nil {
			issued, err = g.issue(audit.Server, grant, nil)
		}
		return err
	})
	return issued, err
}

func (c *call) issueForServer() error {
	var request localRequest
	if _, err := c.colleague(); err != nil {
		return err
	} else if err := c.decode(&request); err != nil {
		return err
	}
	issued, err := c.issueLocal(request)
	if err != nil {
		return err
	}
	return c.reply(issued)
}

// localToken waits for a cluster to have a leader.
func (s *Server) localToken(ctx context.Context, r localRequest) (*client.Token, error) {
	m := s.member.Load()
	if m == nil {
		g, err := s.current()
		if err != nil {
			return nil, err
		}
		return g.issueLocal(r)
	}
	for {
		issued, err := rest.Call[client.Token](ctx, m.api, rest.Request{Method: http.MethodPost, Path: m.path() + "/tokens", JSON: r})
		if !errors.Is(err, client.ErrUnreachable) || !wait.For(ctx, retryPause) {
			return issued, err
		}
	}
}

// OwnerToken returns the login with which the server's own home acts as the owner.
// If the previous one, which may be empty, is still good, only its addresses change.
func (s *Server) OwnerToken(ctx context.Context, previous string) (string, error) {
	token, _ := trust.ParseToken(previous)
	seed, public := trust.NewKey()
	issued, err := s.localToken(ctx, localRequest{Key: public, Previous: token.Digest()})
	if err == nil && issued.Token != "" {
		token, err = trust.ParseToken(issued.Token)
		token.Key = seed
	}
	token.Addresses = s.homeAddresses()
	return token.Encode(), err
}

// JoinToken returns a token for a worker that is about to start in this process, and needs no approval.
func (s *Server) JoinToken(ctx context.Context) (string, error) {
	issued, err := s.localToken(ctx, localRequest{})
	if err != nil {
		return "", err
	}
	token, err := trust.ParseToken(issued.Token)
	token.Addresses = s.homeAddresses()
	return token.Encode(), err
}
