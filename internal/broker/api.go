package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
)

// Limits of requests.
const (
	maxBody = 64 << 10
	// Each token may make requestRate requests a second, and requestBurst at once.
	requestRate  = 100
	requestBurst = 400
	// requestTimeout bounds a request at both ends. It must be well above the time that one is held.
	requestTimeout = 15 * time.Second
)

// call is one request, from the holder of a good token. Handlers run with the broker's lock.
type call struct {
	*Broker
	request *http.Request
	body    []byte
	digest  string
	caller  Token
}

type handler func(*call) (any, error)

func (b *Broker) routes() http.Handler {
	everybody, applicants := []Role{Owner, User, Provider}, []Role{Owner, User}
	mux := http.NewServeMux()
	for _, route := range []struct {
		pattern string
		roles   []Role
		handle  handler
	}{
		{"GET /v1/whoami", everybody, func(c *call) (any, error) { return c.caller, nil }},
		{"GET /v1/providers", everybody, func(c *call) (any, error) { return c.market.Providers(), nil }},
		{"GET /v1/types", everybody, func(c *call) (any, error) { return c.market.Types(), nil }},
		{"GET /v1/queue", everybody, func(c *call) (any, error) { return c.market.Queue(), nil }},
		{"PUT /v1/applications/{key}", applicants, taking((*call).apply)},
		{"DELETE /v1/applications/{key}", applicants, (*call).closeApplication},
		{"PUT /v1/report", []Role{Provider}, taking((*call).publish)},
		{"DELETE /v1/report", []Role{Provider}, (*call).withdraw},
		{"DELETE /v1/types/{name}", []Role{Owner}, (*call).forget},
		{"POST /v1/tokens", []Role{Owner}, taking((*call).createToken)},
		{"GET /v1/tokens", []Role{Owner}, (*call).listTokens},
		{"DELETE /v1/tokens/{id}", []Role{Owner}, (*call).revokeToken},
		{"/", everybody, func(*call) (any, error) {
			return nil, refusal.New(client.CodeNotFound, "this is a broker, and no grid: it has no such request")
		}},
	} {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := b.handle(w, r, route.roles, route.handle)
			reply(w, answer, err)
		})
	}
	return mux
}

// taking gives a handler the request's body.
func taking[T any](handle func(*call, T) (any, error)) handler {
	return func(c *call) (any, error) {
		var body T
		if err := json.Unmarshal(c.body, &body); err != nil {
			return nil, refusal.New(client.CodeInvalid, "the request cannot be read: %v", err)
		}
		if v, ok := any(body).(interface{ Validate() error }); ok {
			if err := v.Validate(); err != nil {
				return nil, refusal.Invalid(err)
			}
		}
		return handle(c, body)
	}
}

func (b *Broker) handle(w http.ResponseWriter, r *http.Request, roles []Role, handle handler) (_ any, err error) {
	c := &call{Broker: b, request: r, digest: bearerDigest(r)}
	if c.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		return nil, refusal.New(client.CodeInvalid, "the request cannot be read, or has over %d KiB: %v", maxBody>>10, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.caller, err = b.authenticate(c.digest); err != nil {
		return nil, err
	}
	if b.limiters[c.digest] == nil {
		b.limiters[c.digest] = rate.NewLimiter(requestRate, requestBurst)
	}
	if !b.limiters[c.digest].Allow() {
		return nil, refusal.New(client.CodeBusy, "the broker takes %d requests a second with one token: slow down", requestRate)
	}
	if !slices.Contains(roles, c.caller.Role) {
		return nil, refusal.New(client.CodeForbidden, "that takes the broker's token for its %s, and this one is for the %s %s",
			roles[len(roles)-1], c.caller.Role, c.caller.Name)
	}
	defer b.advance()
	return handle(c)
}

var (
	errStopping = refusal.New(client.CodeUnavailable, "the broker is stopping")
	errHungUp   = errors.New("the caller has hung up")
)

// hold keeps a request unanswered until a condition holds, or for some time. It lets go of the lock
// meanwhile, and fails if the caller has gone, or their token no longer holds.
func (c *call) hold(longest time.Duration, done func() bool) error {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	for over := false; !over && !done(); {
		var err error
		news := c.news
		c.mu.Unlock()
		select {
		case <-news:
		case <-timer.C:
			over = true
		case <-c.stopping:
			err = errStopping
		case <-c.request.Context().Done():
			err = errHungUp
		}
		c.mu.Lock()
		if _, lapsed := c.authenticate(c.digest); err != nil || lapsed != nil {
			return cmp.Or(err, lapsed)
		}
	}
	return nil
}

func reply(w http.ResponseWriter, answer any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		code := cmp.Or(refusal.Code(err), client.CodeInternal)
		w.WriteHeader(refusal.Status(code))
		answer = rest.Problem{Error: rest.Refusal{Code: string(code), Message: err.Error()}}
	}
	_ = json.NewEncoder(w).Encode(answer) // nobody is left to tell
}
