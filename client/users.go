package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"sheaf/internal/rest"
	"sheaf/internal/trust"
)

// Role says what a user may do.
type Role string

// The roles. More may be added.
const (
	// RoleOwner is that of the user "owner", who alone appoints and manages administrators.
	RoleOwner Role = "owner"
	// RoleAdmin manages workers, users, viewers and everybody's jobs.
	RoleAdmin Role = "admin"
	// RoleUser runs jobs, and sees no others.
	RoleUser Role = "user"
	// RoleViewer sees the state of every job but no output, and changes nothing.
	RoleViewer Role = "viewer"
)

// User is somebody who may use the grid.
type User struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Account is the local one under which workers that are root run their tasks.
	Account string `json:"account,omitempty"`
	// Logins counts those that hold, and Jobs those that have not ended.
	Logins int `json:"logins"`
	Jobs   int `json:"jobs"`
}

// UserChange says what to change of a user. What is zero stays as it is.
type UserChange struct {
	Role Role `json:"role,omitempty"`
	// Account, if it points to the empty string, ends the mapping.
	Account *string `json:"account,omitempty"`
}

// Users lists the users by name. Only administrators may.
func (c *Client) Users(ctx context.Context) ([]User, error) {
	return rest.Collect(lines[User](ctx, c, get("/v1/users", nil)))
}

// Whoami returns the client's user, of whom only the name and the role are set.
func (c *Client) Whoami(ctx context.Context) (*User, error) {
	return rest.Call[User](ctx, c.api, get("/v1/whoami", nil))
}

// ChangeUser changes a user's role or account, with effect on the logins and jobs that they have.
func (c *Client) ChangeUser(ctx context.Context, name string, change UserChange) (*User, error) {
	return rest.Call[User](ctx, c.api, rest.Request{Method: http.MethodPatch, Path: "/v1/users/" + name, JSON: change})
}

// RemoveUser revokes a user's tokens and logins, cancels their jobs and removes their bundles.
// It returns the user as they were.
func (c *Client) RemoveUser(ctx context.Context, name string) (*User, error) {
	return rest.Call[User](ctx, c.api, rest.Request{Method: http.MethodDelete, Path: "/v1/users/" + name})
}

// TokenSpec describes a token to make.
type TokenSpec struct {
	// Kind is "worker" or "server", for a token that admits any number of those, or "user" or "owner",
	// for one that acts as such.
	Kind string `json:"kind"`
	// User is the name for a token of that kind. A new name makes a user, by default a [RoleUser].
	User string `json:"user,omitempty"`
	UserChange
	// Lifetime is how long the token holds, and with it its logins. Without one it holds for 7 days,
	// or 1 for the owner, or an hour for servers, and the logins made in that time hold until they are revoked.
	Lifetime Seconds `json:"lifetime,omitempty"`
	// Addresses, as HOST:PORT, replace those that the server advertises.
	Addresses []string `json:"addresses,omitempty"`
}

// Token describes a token or a login.
type Token struct {
	// Token is the secret, and Addresses are those in it. Only a new one has them.
	Token     string   `json:"token,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	ID        string   `json:"id"`
	// Kind is "worker", "server", "user", "owner" or "login".
	Kind    string    `json:"kind"`
	User    string    `json:"user,omitempty"`
	Role    Role      `json:"role,omitempty"`
	Created time.Time `json:"created"`
	// Expires is zero for never. LoginsExpire is the same for the logins made with it.
	Expires      time.Time `json:"expires,omitzero"`
	LoginsExpire time.Time `json:"logins_expire,omitzero"`
	// Logins counts those made with it that still hold.
	Logins int `json:"logins,omitempty"`
	// A login has the id of the token that it was made with, the name that its machine gave, and
	// the fingerprint of its key. That of the server's own home was made with none.
	From string `json:"from,omitempty"`
	Host string `json:"host,omitempty"`
	Key  string `json:"key,omitempty"`
	// Current marks the one that made the request.
	Current  bool     `json:"current,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// CreateToken makes a token. Only administrators may.
func (c *Client) CreateToken(ctx context.Context, spec TokenSpec) (*Token, error) {
	return rest.Call[Token](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/tokens", JSON: spec})
}

// Tokens lists the tokens and logins that hold, oldest first: the user's own, or for an
// administrator all. A token that has expired is listed while it has logins.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return rest.Collect(lines[Token](ctx, c, get("/v1/tokens", nil)))
}

// RevokeToken ends a login, or a token with its logins, and their requests that are under way.
// Their jobs go on. It returns the token as it was.
func (c *Client) RevokeToken(ctx context.Context, id string) (*Token, error) {
	return rest.Call[Token](ctx, c.api, rest.Request{Method: http.MethodDelete, Path: "/v1/tokens/" + id})
}

// Login exchanges the client's token for a login. That also has a new key for signing jobs,
// which a [Client] never sends.
func (c *Client) Login(ctx context.Context) (*Token, error) {
	seed, public := trust.NewKey()
	host, _ := os.Hostname() // it is only shown
	issued, err := rest.Call[Token](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/login", JSON: map[string]any{"key": public, "host": host}})
	if err != nil {
		return nil, err
	}
	login, err := trust.ParseToken(issued.Token)
	if err != nil {
		return nil, err
	}
	login.Key = seed
	issued.Token = login.Encode()
	return issued, nil
}

// Logout revokes the client's token.
func (c *Client) Logout(ctx context.Context) error {
	_, err := rest.Call[struct{}](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/logout"})
	return err
}

// AuditEntry is one administrative act.
type AuditEntry struct {
	// Seq counts the grid's entries from 1.
	Seq uint64    `json:"seq"`
	At  time.Time `json:"at"`
	// User is who acted, or "server", or empty for a worker that joins. Token is the id of what
	// they acted with, and Address where from.
	User    string `json:"user,omitempty"`
	Token   string `json:"token,omitempty"`
	Address string `json:"address,omitempty"`
	// Action is such as "worker.drain", and Target the name or id of what it was done to.
	Action string `json:"action"`
	Target string `json:"target"`
	Detail string `json:"detail,omitempty"`
}

// AuditOptions choose which entries to read.
type AuditOptions struct {
	// Last, if it is not 0, keeps only so many of the newest.
	Last int
}

// Audit yields the entries of the audit log, oldest first. Only administrators may read it.
func (c *Client) Audit(ctx context.Context, o AuditOptions) iter.Seq2[AuditEntry, error] {
	return lines[AuditEntry](ctx, c, get("/v1/audit", url.Values{"last": {strconv.Itoa(o.Last)}}))
}
