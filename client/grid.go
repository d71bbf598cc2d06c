package client

import (
	"context"
	"net/http"

	"sheaf/internal/rest"
)

// Workers lists the workers, in the order in which they joined.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	return collect(lines[Worker](ctx, c, get("/v1/workers", nil)))
}

// TokenSpec describes a token to make.
type TokenSpec struct {
	// Kind is "worker", for a token that admits any number of workers, or "owner",
	// for one that acts as the grid's owner.
	Kind string `json:"kind"`
	// Lifetime is how long the token holds. It defaults to 7 days for workers and
	// 1 day for the owner.
	Lifetime Seconds `json:"lifetime,omitempty"`
	// Addresses, as HOST:PORT, replace those that the server advertises.
	Addresses []string `json:"addresses,omitempty"`
}

// CreateToken makes a token. Only the grid's owner may.
func (c *Client) CreateToken(ctx context.Context, spec TokenSpec) (*Token, error) {
	return rest.Call[Token](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/tokens", JSON: spec})
}

// Login exchanges the client's token for one that holds until [Client.Logout].
func (c *Client) Login(ctx context.Context) (*Token, error) {
	return rest.Call[Token](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/login"})
}

// Logout revokes the client's token.
func (c *Client) Logout(ctx context.Context) error {
	_, err := rest.Call[struct{}](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/logout"})
	return err
}

// DrainOptions say how a worker is emptied.
type DrainOptions struct {
	// Now also evicts the tasks that take no snapshots, which otherwise finish.
	Now bool `json:"now,omitempty"`
}

// Drain keeps a worker from taking work, and moves the tasks that take snapshots. It
// stays connected until it is resumed. Only the grid's owner may.
func (c *Client) Drain(ctx context.Context, worker string, o DrainOptions) (*Worker, error) {
	return rest.Call[Worker](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/workers/" + worker + "/drain", JSON: o})
}

// Resume ends a worker's drain and its quarantine.
func (c *Client) Resume(ctx context.Context, worker string) (*Worker, error) {
	return rest.Call[Worker](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/workers/" + worker + "/resume"})
}
