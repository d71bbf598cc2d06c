package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/metrics"
	"sheaf/internal/trust"
)

// maxBody bounds a JSON request.
const maxBody = 8 << 20

// call is one authenticated request.
type call struct {
	*grid
	server   *Server
	requests metrics.Requests
	// ctx also ends, through cut, when the caller loses the right to the request.
	ctx      context.Context
	cut      context.CancelCauseFunc
	expiry   *time.Timer
	w        http.ResponseWriter
	r        *http.Request
	audience audience
	token    trust.Token
	grant    trust.Grant
	role     trust.Role // empty unless the caller is a user
	// intrusion is an act on another user's job that is not yet on record, and intruded stays set after it.
	intrusion *audit.Entry
	intruded  bool
	// out is set once an answer has begun to stream.
	out *bufio.Writer
}

func (s *Server) routes() http.Handler {
	mux, counts := http.NewServeMux(), metrics.NewRequests()
	for _, r := range api {
		mux.Handle(r.pattern, counts.Counting(r.pattern, func(w http.ResponseWriter, request *http.Request) {
			r.serve(&call{server: s, requests: counts, w: w, r: request, audience: r.audience})
		}))
	}
	mux.Handle(healthRoute, counts.Counting(healthRoute, s.showHealth))
	mux.Handle("/", counts.Counting("other", func(w http.ResponseWriter, r *http.Request) {
		(&call{server: s, w: w}).finish(refusal.New(client.CodeNotFound, "there is no route %s %s", r.Method, r.URL.Path))
	}))
	return mux
}

// survive answers a request whose handler panics. Package http would only close the connection,
// which a client takes for an outage, and log it among the failed handshakes, which are not shown.
func (c *call) survive() {
	if cause := recover(); cause != nil {
		c.server.config.Log.Error("a request met a bug", "route", c.r.Pattern, "panic", cause, "stack", string(debug.Stack()))
		c.finish(refusal.New(client.CodeInternal, "the server met a bug, which its log has: %v", cause))
	}
}

// finish ends the answer. An error goes in the body or, if that has begun, in a
// trailer.
func (c *call) finish(err error) {
	if c.out != nil {
		_ = c.out.Flush() // the caller may be gone
	}
	if err == nil {
		return
	}
	refused := c.classify(err)
	body, _ := json.Marshal(map[string]any{"error": refused})
	if c.out != nil {
		c.w.Header().Set(rest.ErrorTrailer, string(body))
		return
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(refusal.Status(refused.Code))
	_, _ = c.w.Write(append(body, '\n'))
}

func (c *call) classify(err error) *client.Error {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refused
	}
	if errors.Is(err, core.ErrNoJob) {
		return &client.Error{Code: client.CodeNotFound, Message: "the job has been forgotten"}
	}
	// Whatever fails while the store does, fails only for now.
	if g, _ := c.server.current(); errors.Is(err, errStopped) || errors.Is(err, blob.ErrUnavailable) || g != c.grid || c.history.Flush() != nil {
		return &client.Error{Code: client.CodeUnavailable, Message: err.Error()}
	}
	if refused, ok := errors.AsType[*client.Error](c.server.checkSpace(lowSpace)); ok {
		return refused
	}
	return &client.Error{Code: client.CodeInternal, Message: err.Error()}
}

// decode reads a JSON request. An empty body is an empty object.
func (c *call) decode(v any) error { return c.decodeUpTo(maxBody, v) }

func (c *call) decodeUpTo(limit int64, v any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(c.w, c.r.Body, limit))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal.New(client.CodeInvalid, "the request is over the limit of %d MiB: upload many values as a list", limit>>20)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return refusal.New(client.CodeInvalid, "the request is not valid: %v", err)
	}
	return nil
}

func (c *call) reply(v any) error {
	c.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(c.w).Encode(v)
}

// stream begins an answer of unknown length.
func (c *call) stream(contentType string) io.Writer {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	c.w.Header().Set("Trailer", rest.ErrorTrailer)
	c.out = bufio.NewWriterSize(whileAllowed{c.ctx, c.w}, 32<<10)
	return c.out
}

// lines begins an answer with a JSON value on each line.
func (c *call) lines() *json.Encoder { return json.NewEncoder(c.stream("application/jsonl")) }

func replyLines[T any](c *call, values []T) error {
	lines := c.lines()
	for _, v := range values {
		if err := lines.Encode(v); err != nil {
			return err
		}
	}
	return nil
}

// flush sends what has been streamed so far.
func (c *call) flush() error {
	if err := c.out.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(c.w).Flush()
}

// choice reads a query parameter that may be absent, or one of some words.
func choice[T ~string](c *call, name string, words ...T) (T, error) {
	value := T(c.r.URL.Query().Get(name))
	allowed := make([]string, len(words))
	for i, word := range words {
		if allowed[i] = string(word); value == "" || value == word {
			return value, nil
		}
	}
	return "", refusal.New(client.CodeInvalid, "%s is %q, and must be one of: %s", name, value, strings.Join(allowed, ", "))
}

// number reads a query parameter that is a whole number.
func (c *call) number(name string, absent int64) (int64, error) {
	text := c.r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, refusal.New(client.CodeInvalid, "%s is %q, and must be a whole number", name, text)
	}
	return n, nil
}
