// Package web is the dashboard: pages that are rendered here, from what the API tells their user.
//
// It holds no rights of its own. Every page is made with its user's client, so it shows no more than
// the API would. A script keeps a page live by asking for it again, and works without any other code.
package web

import (
	"context"
	"embed"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/refusal"
)

//go:embed pages static
var files embed.FS

// securityPolicy allows nothing that is not one of the embedded files, and no inline script or style.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"

// pagePatience bounds making a page, and outlasts a failover.
const pagePatience = 30 * time.Second

// site is the pages, under some way of knowing their user.
type site struct {
	// base is the path that they are under, with a slash at each end.
	base string
	// connect returns a request's client, and what to call when it is done with.
	connect func(*http.Request) (*client.Client, func(), error)
	// hosted is set if users log in to the pages themselves.
	hosted bool
	log    *slog.Logger
}

// visit is one request of a user's.
type visit struct {
	*site
	ctx  context.Context
	w    http.ResponseWriter
	r    *http.Request
	grid *client.Client
	user *client.User
}

func (s *site) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                        (*visit).overview,
		"GET /jobs/{job}":                 (*visit).job,
		"GET /jobs/{job}/tasks/{task}":    (*visit).task,
		"GET /jobs/{job}/log":             (*visit).downloadLog,
		"GET /jobs/{job}/outputs":         (*visit).downloadOutputs,
		"POST /jobs/{job}/{action}":       (*visit).changeJob,
		"GET /workers":                    (*visit).workers,
		"GET /workers/{worker}":           (*visit).worker,
		"POST /workers/{worker}/{action}": (*visit).changeWorker,
		"GET /usage":                      (*visit).usage,
		"/":                               func(*visit) error { return errNoPage },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, serve) })
	}
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	return mux
}

var errNoPage = refusal.New(client.CodeNotFound, "there is no such page")

// guard gives every answer its headers, and refuses changes that another site's page asks for.
func guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": securityPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
		next.ServeHTTP(w, r)
	})
}

func (s *site) serve(w http.ResponseWriter, r *http.Request, serve func(*visit) error) {
	ctx, cancel := context.WithTimeout(r.Context(), pagePatience)
	defer cancel()
	v := &visit{site: s, ctx: ctx, w: w, r: r}
	grid, done, err := s.connect(r)
	if err == nil {
		defer done()
		if v.grid = grid; r.Method == http.MethodGet {
			v.user, err = grid.Whoami(ctx)
		}
	}
	if err == nil {
		err = serve(v)
	}
	if err != nil && r.Context().Err() == nil {
		v.fail(err)
	}
}

type problem struct{ Title, Message string }

func (v *visit) fail(err error) {
	status, title := http.StatusBadGateway, "The grid does not answer"
	if code := refusal.Code(err); code != "" && code != client.CodeUnavailable {
		// What may pass, such as a busy grid, stays a bad gateway, for which a live page goes on asking.
		if own := refusal.Status(code); own < http.StatusTooManyRequests {
			status = own
		}
		title = http.StatusText(status)
	}
	if status == http.StatusUnauthorized && v.hosted {
		next := ""
		if v.r.Method == http.MethodGet {
			next = "?" + url.Values{"next": {strings.TrimPrefix(v.r.URL.Path, "/")}}.Encode()
		}
		v.redirect("login" + next)
		return
	} else if v.user == nil && v.grid != nil && status != http.StatusBadGateway {
		v.user, _ = v.grid.Whoami(v.ctx) // only for the frame
	}
	v.render(status, "problem", page{Title: title, Live: status == http.StatusBadGateway && v.r.Method == http.MethodGet, Body: problem{title, err.Error()}})
}

func (v *visit) redirect(path string) { http.Redirect(v.w, v.r, v.base+path, http.StatusSeeOther) }

// administers reports whether the user may manage workers, and submits whether they may run and change jobs.
func (v *visit) administers() bool {
	return v.user.Role == client.RoleOwner || v.user.Role == client.RoleAdmin
}

func (v *visit) submits() bool { return v.user.Role != client.RoleViewer }

// sent reports whether another site's page has led here. That must not put a reading into the audit log.
func (v *visit) sent() bool { return strings.HasSuffix(v.r.Header.Get("Sec-Fetch-Site"), "-site") }
