// Package web is the dashboard: pages that are rendered here, from what the API tells their user.
//
// It holds no rights of its own. Every page is made with its user's client, so it shows no more than
// the API would. A script keeps a page live by asking for it again, and works without any other code.
package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"sheaf/client"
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

var errNoPage = &client.Error{Code: client.CodeNotFound, Message: "there is no such page"}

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

var statuses = map[client.Code]int{
	client.CodeInvalid: http.StatusBadRequest, client.CodeUnauthorized: http.StatusUnauthorized, client.CodeForbidden: http.StatusForbidden,
	client.CodeNotFound: http.StatusNotFound, client.CodeConflict: http.StatusConflict,
}

type problem struct{ Title, Message string }

func (v *visit) fail(err error) {
	status, title := http.StatusBadGateway, "The grid does not answer"
	if refusal, ok := errors.AsType[*client.Error](err); ok && !errors.Is(err, client.ErrUnreachable) {
		status = cmp.Or(statuses[refusal.Code], status)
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

// page is what the frame of every page needs, and a Body for the rest.
type page struct {
	Title string
	// Section is the part of the navigation that it belongs to.
	Section string
	// Live has the browser ask for it again and again.
	Live bool
	Body any

	Base, Self string
	User       *client.User
	Hosted     bool
	// Notice says what the last action did.
	Notice string
	Zone   string
}

// templates has one for each file of pages/ that is a page, with the frame and the parts that they share.
var templates = sync.OnceValue(func() map[string]*template.Template {
	all := map[string]*template.Template{}
	for name := range strings.FieldsSeq("overview job task workers worker usage login problem") {
		all[name] = template.Must(template.New("frame.html").Funcs(formats).ParseFS(files,
			"pages/frame.html", "pages/parts.html", "pages/charts.html", "pages/"+name+".html"))
	}
	return all
})

func (v *visit) render(status int, name string, p page) {
	p.Base, p.User, p.Hosted, p.Notice = v.base, v.user, v.hosted, noticeOf(v.r.URL.Query())
	p.Self, p.Zone = strings.TrimPrefix(v.r.URL.RequestURI(), "/"), time.Now().Format("MST")
	var out bytes.Buffer
	if err := templates()[name].Execute(&out, p); err != nil {
		v.log.Error("a page met a bug", "page", name, "error", err)
		http.Error(v.w, "the page met a bug, which the log has", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = out.WriteTo(v.w) // the browser may be gone
}

func (v *visit) show(name string, p page) error {
	v.render(http.StatusOK, name, p)
	return nil
}

// administers reports whether the user may manage workers, and submits whether they may run and change jobs.
func (v *visit) administers() bool {
	return v.user.Role == client.RoleOwner || v.user.Role == client.RoleAdmin
}

func (v *visit) submits() bool { return v.user.Role != client.RoleViewer }

// sent reports whether another site's page has led here. That must not put a reading into the audit log.
func (v *visit) sent() bool { return strings.HasSuffix(v.r.Header.Get("Sec-Fetch-Site"), "-site") }

// choice is one of some links that switch a page's view.
type choice struct {
	Label, Link string
	Current     bool
}

// choose reads a parameter that is one of some words, of which the first is the default, and makes their links.
func (v *visit) choose(name string, words ...string) (chosen string, choices []choice) {
	chosen = words[0]
	for _, word := range words {
		if word == v.r.URL.Query().Get(name) {
			chosen = word
		}
	}
	for _, word := range words {
		choices = append(choices, choice{word, v.linkWith(name, word, "from", ""), word == chosen})
	}
	return chosen, choices
}

// linkWith is this page with some parameters changed, or left out if they are empty.
func (v *visit) linkWith(pairs ...string) string {
	query := v.r.URL.Query()
	for _, once := range []string{"did", "n", "read"} {
		query.Del(once)
	}
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return "." + v.r.URL.EscapedPath() + "?" + query.Encode()
}
