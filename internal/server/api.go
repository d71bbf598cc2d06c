package server

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// maxBody bounds a JSON request.
const maxBody = 8 << 20

// route is one entry of the API, and the one kind of token that may use it.
type route struct {
	pattern string
	kind    trust.Kind
	handle  func(*call) error
}

var api = []route{
	{"POST /v1/jobs", trust.UserToken, (*call).submit},
	{"POST /v1/workflows", trust.UserToken, (*call).submitWorkflow},
	{"POST /v1/jobs/{job}/calls", trust.UserToken, (*call).addCalls},
	{"GET /v1/jobs/{job}/returns", trust.UserToken, (*call).returns},
	{"GET /v1/jobs", trust.UserToken, (*call).listJobs},
	{"GET /v1/jobs/{job}", trust.UserToken, (*call).showJob},
	{"GET /v1/jobs/{job}/tasks", trust.UserToken, (*call).listTasks},
	{"GET /v1/jobs/{job}/why", trust.UserToken, (*call).why},
	{"GET /v1/jobs/{job}/failures", trust.UserToken, (*call).listFailures},
	{"GET /v1/jobs/{job}/logs", trust.UserToken, (*call).logs},
	{"GET /v1/jobs/{job}/events", trust.UserToken, (*call).events},
	{"POST /v1/jobs/{job}/cancel", trust.UserToken, change(core.Cancel)},
	{"POST /v1/jobs/{job}/hold", trust.UserToken, change(core.Hold)},
	{"POST /v1/jobs/{job}/release", trust.UserToken, change(core.Release)},
	{"POST /v1/jobs/{job}/retry", trust.UserToken, change(core.Retry)},
	{"POST /v1/jobs/{job}/proof", trust.UserToken, (*call).prove},
	{"GET /v1/jobs/{job}/outputs", trust.UserToken, (*call).outputs},
	{"DELETE /v1/jobs/{job}", trust.UserToken, (*call).forgetJob},
	{"POST /v1/inputs/expand", trust.UserToken, (*call).expandInputs},
	{"POST /v1/inputs", trust.UserToken, expanding((*call).uploadInputs)},
	{"POST /v1/segments", trust.UserToken, expanding((*call).uploadSegments)},
	{"POST /v1/blobs/missing", trust.UserToken, (*call).missingBlobs},
	{"PUT /v1/blobs/{blob}", trust.UserToken, expanding((*call).putBlob)},
	{"GET /v1/bundles", trust.UserToken, (*call).listBundles},
	{"PUT /v1/bundles/{bundle}", trust.UserToken, (*call).putBundle},
	{"DELETE /v1/bundles/{bundle}", trust.UserToken, (*call).removeBundle},
	{"POST /v1/workers/{worker}/drain", trust.UserToken, (*call).drain},
	{"POST /v1/workers/{worker}/resume", trust.UserToken, (*call).resume},
	{"POST /v1/lists", trust.UserToken, expanding((*call).uploadList)},
	{"GET /v1/workers", trust.UserToken, (*call).listWorkers},
	{"GET /v1/usage", trust.UserToken, (*call).showUsage},
	{"GET /v1/usage/attempts", trust.UserToken, (*call).listAttempts},
	{"GET /v1/queues", trust.UserToken, (*call).listQueues},
	{"GET /v1/resources", trust.UserToken, (*call).listResources},
	{"GET /v1/shares", trust.UserToken, (*call).showShares},
	{"GET /v1/config", trust.UserToken, (*call).showConfig},
	{"GET /v1/forecast", trust.UserToken, (*call).showForecast},
	{"POST /v1/tokens", trust.UserToken, (*call).createToken},
	{"POST /v1/login", trust.UserToken, (*call).login},
	{"POST /v1/logout", trust.UserToken, (*call).logout},
	{"POST /v1/workers", trust.JoinToken, (*call).join},
	{"POST /v1/blobs", trust.MachineToken, (*call).uploadBlob},
	{"GET /v1/attempts/{attempt}/blobs/{blob}", trust.MachineToken, (*call).getInput},
	{"GET /v1/attempts/{attempt}/blobs/{blob}/{piece}", trust.MachineToken, (*call).getPiece},
	{"GET /v1/attempts/{attempt}/upstream", trust.MachineToken, (*call).getUpstream},
	{"GET /v1/attempts/{attempt}/argument", trust.MachineToken, (*call).getArgument},
	{"GET /v1/attempts/{attempt}/snapshot", trust.MachineToken, (*call).getSnapshot},
	{"POST /v1/attempts/{attempt}/snapshot", trust.MachineToken, (*call).putSnapshot},
}

// call is one authenticated request.
type call struct {
	*grid
	server *Server
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	token  trust.Token
	grant  trust.Grant
	// out is set once an answer has begun to stream.
	out *bufio.Writer
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for _, r := range api {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) {
			c := &call{server: s, ctx: request.Context(), w: w, r: request}
			defer c.survive()
			err := c.authenticate(r.kind)
			if err == nil {
				err = r.handle(c)
			}
			c.finish(err)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		(&call{server: s, w: w}).finish(refuse(client.CodeNotFound, "there is no route %s %s", r.Method, r.URL.Path))
	})
	return mux
}

// survive answers a request whose handler panics. Package http would only close the connection,
// which a client takes for an outage, and log it among the failed handshakes, which are not shown.
func (c *call) survive() {
	if cause := recover(); cause != nil {
		c.server.config.Log.Error("a request met a bug", "route", c.r.Pattern, "panic", cause, "stack", string(debug.Stack()))
		c.finish(refuse(client.CodeInternal, "the server met a bug, which its log has: %v", cause))
	}
}

func refuse(code client.Code, format string, args ...any) error {
	return &client.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// invalid marks an error, which may be nil, as the request's fault.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return refuse(client.CodeInvalid, "%v", err)
}

var purposes = map[trust.Kind]string{
	trust.UserToken:    "a user's token (from `sheaf token owner`)",
	trust.JoinToken:    "a token for workers (from `sheaf token worker`)",
	trust.MachineToken: "a worker's own credential",
}

func (c *call) authenticate(kind trust.Kind) (err error) {
	if c.grid, err = c.server.current(); err != nil {
		return err
	}
	bearer, ok := strings.CutPrefix(c.r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return refuse(client.CodeUnauthorized, "the request has no `Authorization: Bearer TOKEN` header")
	}
	return c.read(func() (err error) {
		if c.token, err = trust.ParseToken(bearer); err == nil {
			c.grant, err = c.registry.Authenticate(c.token, time.Now())
		}
		if err != nil {
			return refuse(client.CodeUnauthorized, "%v", err)
		}
		if c.grant.Kind != kind {
			return refuse(client.CodeForbidden, "that is %s, and this needs %s", purposes[c.grant.Kind], purposes[kind])
		}
		return nil
	})
}

var statuses = map[client.Code]int{
	client.CodeInvalid: http.StatusBadRequest, client.CodeUnauthorized: http.StatusUnauthorized,
	client.CodeForbidden: http.StatusForbidden, client.CodeNotFound: http.StatusNotFound,
	client.CodeConflict: http.StatusConflict, client.CodeDiskFull: http.StatusInsufficientStorage,
	client.CodeBusy: http.StatusTooManyRequests, client.CodeUnavailable: http.StatusServiceUnavailable, client.CodeInternal: http.StatusInternalServerError,
	client.CodeMissing: http.StatusConflict,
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
	refusal := c.classify(err)
	body, _ := json.Marshal(map[string]any{"error": refusal})
	if c.out != nil {
		c.w.Header().Set(rest.ErrorTrailer, string(body))
		return
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(statuses[refusal.Code])
	_, _ = c.w.Write(append(body, '\n'))
}

func (c *call) classify(err error) *client.Error {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal
	}
	if errors.Is(err, core.ErrNoJob) {
		return &client.Error{Code: client.CodeNotFound, Message: "the job has been forgotten"}
	}
	// Whatever fails while the store does, fails only for now.
	if g, _ := c.server.current(); errors.Is(err, errStopped) || g != c.grid || c.history.Flush() != nil {
		return &client.Error{Code: client.CodeUnavailable, Message: err.Error()}
	}
	if refusal, ok := errors.AsType[*client.Error](c.server.checkSpace(lowSpace)); ok {
		return refusal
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
		return refuse(client.CodeInvalid, "the request is over the limit of %d MiB: upload many values as a list", limit>>20)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return refuse(client.CodeInvalid, "the request is not valid: %v", err)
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
	c.out = bufio.NewWriterSize(c.w, 32<<10)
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

// job finds the job that the path names, if the caller may see it.
func (c *call) job() (id int64, job *spec.Job, err error) {
	id, _ = strconv.ParseInt(c.r.PathValue("job"), 10, 64)
	err = c.read(func() error {
		if job = c.core.Spec(id); job == nil || !c.mayAccess(job) {
			return refuse(client.CodeNotFound, "there is no job %s; `sheaf status` lists the jobs", c.r.PathValue("job"))
		}
		return nil
	})
	return id, job, err
}

func (c *call) mayAccess(job *spec.Job) bool {
	return c.grant.Name == trust.Owner || c.grant.Name == job.Owner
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
	return "", refuse(client.CodeInvalid, "%s is %q, and must be one of: %s", name, value, strings.Join(allowed, ", "))
}

// number reads a query parameter that is a whole number.
func (c *call) number(name string, absent int64) (int64, error) {
	text := c.r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, refuse(client.CodeInvalid, "%s is %q, and must be a whole number", name, text)
	}
	return n, nil
}
