// Package rest makes requests of a grid's HTTP API, for the public client and for
// workers.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"sheaf/internal/squeeze"
	"sheaf/internal/trust"
)

// ErrorTrailer is the HTTP trailer in which a stream that failed part-way carries
// its Problem.
const ErrorTrailer = "Sheaf-Error"

// answerTimeout is how long a server may take to begin its answer.
const answerTimeout = time.Minute

// smallBody is a size that a server reads even if it refuses the request, so that asking
// first would only cost a round trip.
const smallBody = 128 << 10

// Problem is the body of every refusal.
type Problem struct {
	Error Refusal `json:"error"`
}

// Refusal has the fields of the public client's error.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Job     string `json:"job"`
}

// ErrUnreachable is matched by every ConnectionError.
var ErrUnreachable = errors.New("the server is unreachable")

// ConnectionError is a connection that could not be made, or that broke.
type ConnectionError struct {
	// Made is set if the server may have seen the request.
	Made      bool
	addresses []string
	cause     error
}

func (e *ConnectionError) Error() string {
	what, cause := "cannot reach the server", e.cause
	if e.Made {
		what = "lost the connection to the server"
	}
	if len(e.addresses) > 0 {
		what += " at " + strings.Join(e.addresses, ", ")
	}
	if timeout, ok := errors.AsType[net.Error](cause); ok && timeout.Timeout() {
		return what + ": it does not answer"
	}
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	return what + ": " + cause.Error()
}

// Is makes the error match ErrUnreachable.
func (e *ConnectionError) Is(target error) bool { return target == ErrUnreachable }

// Dialer makes a connection to the server that is ready for use.
type Dialer func(context.Context) (net.Conn, error)

// Client makes requests with one token.
type Client struct {
	http    *http.Client
	token   string
	finder  *trust.Finder
	refusal func(Refusal) error
	reached atomic.Bool
	remote  atomic.Bool
}

// NewClient returns a client. If dial is nil, it dials the token's addresses.
// The refusal function makes the error for a request that the server turns down.
func NewClient(token trust.Token, dial Dialer, refusal func(Refusal) error) *Client {
	c := &Client{token: token.Bearer(), finder: trust.NewFinder(token), refusal: refusal}
	if dial == nil {
		dial = func(ctx context.Context) (net.Conn, error) { return c.finder.Dial(ctx, "http/1.1") }
	}
	c.http = &http.Client{Transport: &http.Transport{
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := dial(ctx)
			if errors.Is(err, trust.ErrOtherGrid) {
				return nil, refused{refusal(Refusal{Code: "unauthorized", Message: fmt.Sprintf("cannot use %s: %v", strings.Join(c.finder.Addresses(), ", "), err)})}
			} else if err != nil {
				return nil, &ConnectionError{addresses: c.finder.Addresses(), cause: err}
			}
			remote := squeeze.Remote(conn.LocalAddr(), conn.RemoteAddr())
			if c.remote.Store(remote); remote {
				return impatient{conn}, nil
			}
			return conn, nil
		},
		ResponseHeaderTimeout: answerTimeout, ExpectContinueTimeout: answerTimeout,
		IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16, DisableCompression: true,
	}}
	return c
}

// impatient gives up a write that makes no headway. TCP alone takes many minutes to
// notice a network that has gone silent.
type impatient struct{ net.Conn }

func (c impatient) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(answerTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Finder is what makes the client's connections, unless it was given a dialer.
func (c *Client) Finder() *trust.Finder { return c.finder }

// Remote reports whether the latest connection leaves this machine.
func (c *Client) Remote() bool { return c.remote.Load() }

// refused carries a refusal through the HTTP transport.
type refused struct{ error }

// Close releases idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Reached reports whether the server has ever granted one of this client's requests.
func (c *Client) Reached() bool { return c.reached.Load() }

// Request is a request. At most one of JSON and Body is set.
type Request struct {
	Method, Path   string
	Query          url.Values
	JSON           any
	Body           io.Reader
	IdempotencyKey string
	// Encoding is that of Body, if it is compressed.
	Encoding string
}

// Call makes a request and decodes its JSON answer.
func Call[T any](ctx context.Context, c *Client, r Request) (*T, error) {
	body, err := c.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	answer := new(T)
	return answer, json.Unmarshal(data, answer)
}

// Open makes a request and returns its answer as a stream. Reading it gives an
// error, and not io.EOF, if the server failed part-way.
func (c *Client) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	if r.JSON != nil {
		data, err := json.Marshal(r.JSON)
		if err != nil {
			return nil, err
		}
		r.Body = bytes.NewReader(data)
	}
	// The server would redirect it, so that a name such as ../jobs/1 could stand for something else.
	if path.Clean(r.Path) != r.Path {
		return nil, c.refusal(Refusal{Code: "invalid", Message: fmt.Sprintf("there is an empty name, or one with . or .. in it, in %.200q", r.Path)})
	}
	address := url.URL{Scheme: "https", Host: "sheaf", Path: r.Path, RawQuery: r.Query.Encode()}
	request, err := http.NewRequestWithContext(ctx, r.Method, address.String(), r.Body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if r.IdempotencyKey != "" {
		request.Header.Set("Idempotency-Key", r.IdempotencyKey)
	}
	if r.Encoding != "" {
		request.Header.Set("Content-Encoding", r.Encoding)
	}
	if small := request.ContentLength > 0 && request.ContentLength <= smallBody; r.Body != nil && r.JSON == nil && !small {
		// So that a refusal is read, and not lost in a broken upload.
		request.Header.Set("Expect", "100-continue")
	}
	done := c.finder.Expect()
	response, err := c.http.Do(request)
	if err != nil {
		done()
		return nil, c.explain(ctx, err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer done()
		defer response.Body.Close()
		data, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		return nil, c.problem(data, response.Status)
	}
	c.reached.Store(true)
	return &stream{ctx, c, response, done}, nil
}

func (c *Client) problem(data []byte, fallback string) error {
	var p Problem
	if json.Unmarshal(data, &p) != nil || p.Error.Code == "" {
		return c.refusal(Refusal{Code: "internal", Message: "the server answered " + fallback})
	}
	return c.refusal(p.Error)
}

func (c *Client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r, ok := errors.AsType[refused](err); ok {
		return r.error
	}
	if e, ok := errors.AsType[*ConnectionError](err); ok {
		return e
	}
	return &ConnectionError{Made: true, addresses: c.finder.Addresses(), cause: err}
}

type stream struct {
	ctx      context.Context
	client   *Client
	response *http.Response
	done     func()
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.response.Body.Read(p)
	if errors.Is(err, io.EOF) {
		if trailer := s.response.Trailer.Get(ErrorTrailer); trailer != "" {
			err = s.client.problem([]byte(trailer), trailer)
		}
	} else if err != nil {
		err = s.client.explain(s.ctx, err)
	}
	return n, err
}

func (s *stream) Close() error {
	s.done()
	return s.response.Body.Close()
}
