package client

import (
	"context"
	"net/http"

	"sheaf/internal/rest"
)

// Workers lists the workers, in the order in which they joined.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	return rest.Collect(lines[Worker](ctx, c, get("/v1/workers", nil)))
}

// DrainOptions say how a worker is emptied.
type DrainOptions struct {
	// Now also evicts the tasks that take no snapshots, which otherwise finish.
	Now bool `json:"now,omitempty"`
}

// DrainWorker keeps a worker from taking work, and moves the tasks that take snapshots. It
// stays connected until it is resumed. Only administrators may.
func (c *Client) DrainWorker(ctx context.Context, worker string, o DrainOptions) (*Worker, error) {
	return rest.Call[Worker](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/workers/" + worker + "/drain", JSON: o})
}

// ResumeWorker ends a worker's drain and its quarantine.
func (c *Client) ResumeWorker(ctx context.Context, worker string) (*Worker, error) {
	return rest.Call[Worker](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/workers/" + worker + "/resume"})
}

// ApproveWorker lets a worker that is pending, or was revoked, take work.
func (c *Client) ApproveWorker(ctx context.Context, worker string) (*Worker, error) {
	return rest.Call[Worker](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/workers/" + worker + "/approve"})
}

// RevokeWorker disconnects a worker and bars its key. Its tasks run elsewhere, and its name is free
// for another.
func (c *Client) RevokeWorker(ctx context.Context, worker string) (*Worker, error) {
	return rest.Call[Worker](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/workers/" + worker + "/revoke"})
}
