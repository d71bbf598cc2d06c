package client

import (
	"context"
	"io"
	"net/http"

	"sheaf/internal/rest"
)

// Server is one of a grid's servers.
type Server struct {
	// Address is the first of its Addresses, and its name.
	Address   string   `json:"address"`
	Addresses []string `json:"addresses"`
	// ClusterAddress is where the other servers reach its replica, if it has one.
	ClusterAddress string `json:"cluster_address,omitempty"`
	// State is "leader"; "standby", if it is ready to lead; "behind", while it catches up; "waiting",
	// until a cluster has its three servers; "unreachable" at its Addresses; or "lost". More may be added.
	State string `json:"state"`
}

// Servers lists the grid's servers, in the order in which they joined. Only administrators may.
func (c *Client) Servers(ctx context.Context) ([]Server, error) {
	return rest.Collect(lines[Server](ctx, c, get("/v1/servers", nil)))
}

// RemoveServer takes the server at an address out of its cluster for good. Only the owner may.
func (c *Client) RemoveServer(ctx context.Context, address string) (*Server, error) {
	return rest.Call[Server](ctx, c.api, rest.Request{Method: http.MethodDelete, Path: "/v1/servers/" + address})
}

// Backup writes all that the grid holds at one moment, its keys included, for `sheaf server restore`.
// The grid runs on meanwhile. Only the owner may.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	body, err := c.api.Open(ctx, get("/v1/backup", nil))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(to, body)
	return err
}
