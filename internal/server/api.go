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
	"sheaf/internal/trust"
)

// maxBody bounds a JSON request.
const maxBody = 8 << 20

// route is one entry of the API, and who may call it.
type route struct {
	pattern  string
	audience audience
	handle   func(*call) error
}

var api = []route{
	{"POST /v1/jobs", submitters, (*call).submit},
	{"POST /v1/workflows", submitters, (*call).submitWorkflow},
	{"POST /v1/jobs/{job}/calls", submitters, (*call).addCalls},
	{"GET /v1/jobs/{job}/returns", submitters, (*call).returns},
	{"GET /v1/jobs", everyRole, (*call).listJobs},
	{"GET /v1/jobs/{job}", everyRole, (*call).showJob},
	{"GET /v1/jobs/{job}/tasks", everyRole, (*call).listTasks},
	{"GET /v1/jobs/{job}/why", everyRole, (*call).why},
	{"GET /v1/jobs/{job}/failures", submitters, (*call).listFailures},
	{"GET /v1/jobs/{job}/logs", submitters, (*call).logs},
	{"GET /v1/jobs/{job}/events", submitters, (*call).events},
	{"POST /v1/jobs/{job}/cancel", submitters, change(core.Cancel)},
	{"POST /v1/jobs/{job}/hold", submitters, change(core.Hold)},
	{"POST /v1/jobs/{job}/suspend", submitters, change(core.Suspend)},
	{"POST /v1/jobs/{job}/alter", submitters, (*call).alterJob},
	{"POST /v1/jobs/{job}/release", submitters, change(core.Release)},
	{"POST /v1/jobs/{job}/retry", submitters, change(core.Retry)},
	{"POST /v1/jobs/{job}/attach", submitters, (*call).attach},
	{"POST /v1/jobs/{job}/proof", submitters, (*call).prove},
	{"GET /v1/jobs/{job}/outputs", submitters, (*call).outputs},
	{"DELETE /v1/jobs/{job}", submitters, (*call).forgetJob},
	{"POST /v1/inputs/expand", submitters, (*call).expandInputs},
	{"POST /v1/inputs", submitters, expanding((*call).uploadInputs)},
	{"POST /v1/segments", submitters, expanding((*call).uploadSegments)},
	{"POST /v1/blobs/missing", submitters, (*call).missingBlobs},
	{"PUT /v1/blobs/{blob}", submitters, expanding((*call).putBlob)},
	{"GET /v1/bundles", submitters, (*call).listBundles},
	{"PUT /v1/bundles/{bundle}", submitters, (*call).putBundle},
	{"DELETE /v1/bundles/{bundle}", submitters, (*call).removeBundle},
	{"POST /v1/workers/{worker}/drain", administrators, (*call).drain},
	{"POST /v1/workers/{worker}/resume", administrators, (*call).resume},
	{"POST /v1/lists", submitters, expanding((*call).uploadList)},
	{"GET /v1/workers", everyRole, (*call).listWorkers},
	{"GET /v1/usage", everyRole, (*call).showUsage},
	{"GET /v1/usage/attempts", everyRole, (*call).listAttempts},
	{"GET /v1/queues", everyRole, (*call).listQueues},
	{"GET /v1/resources", everyRole, (*call).listResources},
	{"GET /v1/shares", everyRole, (*call).showShares},
	{"GET /v1/config", administrators, (*call).showConfig},
	{"GET /v1/forecast", everyRole, (*call).showForecast},
	{"POST /v1/tokens", administrators, (*call).createToken},
	{"GET /v1/tokens", everyRole, (*call).listTokens},
	{"DELETE /v1/tokens/{token}", everyRole, (*call).revokeToken},
	{"GET /v1/users", administrators, (*call).listUsers},
	{"PATCH /v1/users/{user}", administrators, (*call).changeUser},
	{"DELETE /v1/users/{user}", administrators, (*call).removeUser},
	{"POST /v1/workers/{worker}/approve", administrators, (*call).approveWorker},
	{"POST /v1/workers/{worker}/revoke", administrators, (*call).revokeWorker},
	{"GET /v1/audit", administrators, (*call).showAudit},
	{"GET /v1/whoami", everyRole, (*call).whoami},
	{"POST /v1/login", everyRole, (*call).login},
	{"POST /v1/logout", everyRole, (*call).logout},
	{"POST /v1/workers", applicants, (*call).join},
	{"GET /v1/membership", members, (*call).showMembership},
	{"POST /v1/blobs", workers, (*call).uploadBlob},
	{"GET /v1/attempts/{attempt}/blobs/{blob}", workers, (*call).getInput},
	{"GET /v1/attempts/{attempt}/blobs/{blob}/{piece}", workers, (*call).getPiece},
	{"GET /v1/attempts/{attempt}/upstream", workers, (*call).getUpstream},
	{"GET /v1/attempts/{attempt}/argument", workers, (*call).getArgument},
	{"GET /v1/attempts/{attempt}/snapshot", workers, (*call).getSnapshot},
	{"POST /v1/attempts/{attempt}/snapshot", workers, (*call).putSnapshot},
	{"POST /v1/attempts/{attempt}/user", workers, (*call).awaitUser},
	{"POST /v1/attempts/{attempt}/leader", workers, (*call).awaitLeader},
	{"POST /v1/attempts/{attempt}/members/{member}", workers, (*call).reachMember},
}

// call is one authenticated request.
type call struct {
	*grid
	server *Server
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
	intrusion *auditEntry
	intruded  bool
	// out is set once an answer has begun to stream.
	out *bufio.Writer
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for _, r := range api {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { r.serve(s, w, request) })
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
