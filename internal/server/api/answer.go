package api

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"runtime/debug"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/server/grid"
)

// This file writes answers.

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
	if g, _ := c.host.Grid(); errors.Is(err, grid.ErrStopped) || errors.Is(err, blob.ErrUnavailable) || g != c.Grid || c.History.Flush() != nil {
		return &client.Error{Code: client.CodeUnavailable, Message: err.Error()}
	}
	if refused, ok := errors.AsType[*client.Error](c.CheckSpace(0)); ok {
		return refused
	}
	return &client.Error{Code: client.CodeInternal, Message: err.Error()}
}

// survive answers a request whose handler panics. Package http would only close the connection,
// which a client takes for an outage, and log it among the failed handshakes, which are not shown.
func (c *call) survive() {
	if cause := recover(); cause != nil {
		c.hostLog.Error("a request met a bug", "route", c.r.Pattern, "panic", cause, "stack", string(debug.Stack()))
		c.finish(refusal.New(client.CodeInternal, "the server met a bug, which its log has: %v", cause))
	}
}

// whileAllowed stops an answer once its request has been ended.
type whileAllowed struct {
	ctx context.Context
	io.Writer
}

func (w whileAllowed) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}
