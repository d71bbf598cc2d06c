package server

import (
	"context"
	"errors"
	"net/http"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/server/grid"
	"sheaf/internal/trust"
	"sheaf/internal/wait"
)

// This file makes the tokens that are used beside a server, which in a cluster its leader issues.

// localToken waits for a cluster to have a leader.
func (s *Server) localToken(ctx context.Context, r grid.LocalRequest) (*client.Token, error) {
	m := s.member.Load()
	if m == nil {
		g, err := s.Grid()
		if err != nil {
			return nil, err
		}
		return g.IssueLocal(r)
	}
	for {
		issued, err := rest.Call[client.Token](ctx, m.api, rest.Request{Method: http.MethodPost, Path: m.path() + "/tokens", JSON: r})
		if !errors.Is(err, client.ErrUnreachable) && refusal.Code(err) != client.CodeDiskFull || !wait.For(ctx, retryPause) {
			return issued, err
		}
	}
}

// OwnerToken returns the login with which the server's own home acts as the owner.
// If the previous one, which may be empty, is still good, only its addresses change.
func (s *Server) OwnerToken(ctx context.Context, previous string) (string, error) {
	token, _ := trust.ParseToken(previous)
	seed, public := trust.NewKey()
	issued, err := s.localToken(ctx, grid.LocalRequest{Key: public, Previous: token.Digest()})
	if err == nil && issued.Token != "" {
		token, err = trust.ParseToken(issued.Token)
		token.Key = seed
	}
	token.Addresses = s.homeAddresses()
	return token.Encode(), err
}

// JoinToken returns a token for a worker that is about to start in this process, and needs no approval.
func (s *Server) JoinToken(ctx context.Context) (string, error) {
	issued, err := s.localToken(ctx, grid.LocalRequest{})
	if err != nil {
		return "", err
	}
	token, err := trust.ParseToken(issued.Token)
	token.Addresses = s.homeAddresses()
	return token.Encode(), err
}
