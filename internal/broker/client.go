package broker

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/broker/market"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/trust"
	"sheaf/internal/wait"
)

const (
	// retryPause comes between attempts to reach a broker or a grid.
	retryPause = 500 * time.Millisecond
	// partingTimeout bounds a last word to the broker, whose leases do as much without it.
	partingTimeout = 2 * time.Second
	// rejoinTime is how long an application that was in the queue of a broker that went away may be refused
	// by it before that is believed: its providers have to find it again too.
	rejoinTime = market.Lease
)

// Client is a connection to a broker. Its errors are those of package client.
type Client struct {
	api   *rest.Client
	token trust.Token
}

// NewClient uses one of a broker's tokens. It refuses a grid's, so that no such secret reaches a broker.
func NewClient(token string) (*Client, error) {
	t, err := trust.ParseToken(token)
	if err != nil {
		return nil, errors.New("that is not a whole token of a broker: copy it again, or have one made with `sheaf broker token`")
	}
	if RoleOf(token) == "" {
		return nil, errors.New("that token is a grid's, for `sheaf login` or a worker: a broker's comes from `sheaf broker token`")
	}
	return &Client{rest.NewClient(t, nil, refusal.Received), t}, nil
}

// Close releases idle connections.
func (c *Client) Close() { c.api.Close() }

// Address is the first of the broker's.
func (c *Client) Address() string {
	return strings.Join(c.token.Addresses[:min(len(c.token.Addresses), 1)], "")
}

// unreachable is a failure to reach a broker, in words that tell it from a grid's server.
type unreachable string

func (u unreachable) Error() string      { return string(u) }
func (unreachable) Is(target error) bool { return target == client.ErrUnreachable }

func ask[T any](ctx context.Context, c *Client, r rest.Request) (answer T, _ error) {
	limited, stop := context.WithTimeout(ctx, requestTimeout)
	defer stop()
	got, err := rest.Call[T](limited, c.api, r)
	_, cut := errors.AsType[*rest.ConnectionError](err)
	switch {
	case err == nil:
		return *got, nil
	case cut:
		err = unreachable(strings.Replace(err.Error(), "the server", "the broker", 1))
	case ctx.Err() == nil && limited.Err() != nil:
		err = unreachable(fmt.Sprintf("the broker at %s does not answer", c.Address()))
	}
	return answer, err
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return ask[T](ctx, c, rest.Request{Method: http.MethodGet, Path: path})
}

// Whoami describes the client's token.
func (c *Client) Whoami(ctx context.Context) (Token, error) { return get[Token](ctx, c, "/v1/whoami") }

// Providers lists the providers by name.
func (c *Client) Providers(ctx context.Context) ([]market.Provider, error) {
	return get[[]market.Provider](ctx, c, "/v1/providers")
}

// Types lists the types by name.
func (c *Client) Types(ctx context.Context) ([]market.Type, error) {
	return get[[]market.Type](ctx, c, "/v1/types")
}

// Queue lists the applications that wait, in their order.
func (c *Client) Queue(ctx context.Context) ([]market.Queued, error) {
	return get[[]market.Queued](ctx, c, "/v1/queue")
}

// Forget removes a type from the tables. Only the owner may, as with all that concerns tokens.
func (c *Client) Forget(ctx context.Context, name string) (market.Type, error) {
	return ask[market.Type](ctx, c, rest.Request{Method: http.MethodDelete, Path: "/v1/types/" + name})
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, spec TokenSpec) (Token, error) {
	return ask[Token](ctx, c, rest.Request{Method: http.MethodPost, Path: "/v1/tokens", JSON: spec})
}

// Tokens lists those that hold, oldest first.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return get[[]Token](ctx, c, "/v1/tokens")
}

// RevokeToken ends a token, and what is being done with it.
func (c *Client) RevokeToken(ctx context.Context, id string) (Token, error) {
	return ask[Token](ctx, c, rest.Request{Method: http.MethodDelete, Path: "/v1/tokens/" + id})
}

// GridOf returns the pin of the grid that a token is for, as reports and applications have it.
func GridOf(token string) (string, error) {
	t, err := trust.ParseToken(token)
	return hex.EncodeToString(t.Pin[:]), err
}

// Match is an offer for which the broker keeps room, until it is closed.
type Match struct {
	market.Offer
	client *Client
	path   string
}

// Apply waits for a provider. While it does, it tells waiting how it stands, or why the broker cannot be
// reached. It outlasts an outage once it is in the queue.
func (c *Client) Apply(ctx context.Context, a market.Application, waiting func(market.Standing, error)) (*Match, error) {
	m := &Match{client: c, path: "/v1/applications/" + rand.Text()}
	request := rest.Request{Method: http.MethodPut, Path: m.path, JSON: a}
	var lastOutage time.Time
	for queued := false; ; {
		standing, err := ask[market.Standing](ctx, c, request)
		switch {
		case err == nil && standing.Offer != nil:
			m.Offer = *standing.Offer
			return m, nil
		case err == nil:
			queued, request.Query = true, url.Values{"wait": {"1"}}
			waiting(standing, nil)
			continue
		case ctx.Err() != nil:
			m.Close(ctx, false)
			return nil, err
		case queued && errors.Is(err, client.ErrUnreachable):
			lastOutage, request.Query = time.Now(), nil
			waiting(standing, err)
		case refusal.Code(err) == client.CodeConflict && time.Since(lastOutage) < rejoinTime:
		case !queued || refusal.Code(err) != client.CodeBusy:
			return nil, err
		}
		wait.For(ctx, retryPause)
	}
}

// Close tells the broker whether a job went to the provider. It does so even if ctx has ended.
func (m *Match) Close(ctx context.Context, submitted bool) {
	query := url.Values{}
	if submitted {
		query.Set("submitted", "1")
	}
	m.client.part(ctx, m.path, query)
}

// part deletes something that a lease would end in any case.
func (c *Client) part(ctx context.Context, path string, query url.Values) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer stop()
	_, _ = ask[struct{}](ctx, c, rest.Request{Method: http.MethodDelete, Path: path, Query: query})
}
