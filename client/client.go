// Package client talks to a Sheaf grid over its HTTP API. The sheaf command is
// built on it.
//
// Functions that take tasks take a selection by index, such as "5", "5-9" or
// "1,4-20:2". The empty selection is all of a job's tasks.
//
// A refusal is an [*Error]. Sizes are in bytes. Structs may gain fields, so write
// their literals with keys.
package client

import (
	"context"
	"net"

	"sheaf/internal/home"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// Client is a connection to one grid, as one user. It is safe for concurrent use.
type Client struct {
	api   *rest.Client
	token trust.Token
	sign  func(*spec.Job) []byte
}

func init() { rest.Behind = func(c any) *rest.Client { return c.(*Client).api } }

// Option changes how a client connects.
type Option func(*options)

type options struct{ dial rest.Dialer }

// WithDialer replaces the connections that a client makes, TLS and all. The dialer
// is then responsible for reaching the right server safely.
func WithDialer(dial func(context.Context) (net.Conn, error)) Option {
	return func(o *options) { o.dial = dial }
}

// Open uses a login saved by `sheaf login`, or by a server in the same SHEAF_HOME.
// The empty name means the default login. The login is kept up to date with the
// addresses of a cluster's servers.
func Open(grid string, opts ...Option) (*Client, error) {
	login, err := home.Default().Login(grid)
	if err != nil {
		return nil, err
	}
	c, err := New(login.Token, opts...)
	if err == nil {
		c.api.Finder().OnLearning(func(addresses []string) {
			_ = home.Default().Readdress(c.token, addresses) // a home that cannot be written learns them each time
		})
	}
	return c, err
}

// New uses a token, which says where the grid is and how to recognise it. Nothing
// is sent until the first request. A token from [Client.Login] also has the key that signs jobs.
func New(token string, opts ...Option) (*Client, error) {
	parsed, err := trust.ParseToken(token)
	if err != nil {
		return nil, &Error{Code: CodeUnauthorized, Message: err.Error()}
	}
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return &Client{rest.NewClient(parsed, o.dial, func(r rest.Refusal) error { return &Error{Code(r.Code), r.Message, r.Job} }), parsed, parsed.Signer()}, nil
}

// Close releases idle connections.
func (c *Client) Close() { c.api.Close() }
