package web

import (
	"crypto/rand"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"sheaf/client"
)

// Local serves one user's pages to whoever knows a secret.
//
// The secret is the first part of every path. A cookie would not do, since browsers send those to all
// the ports of a host, and on a shared machine some are other people's.
type Local struct {
	// Path is that of the first page.
	Path string
	// Once leads there a single time. It is for a browser's command line, which others can read.
	Once string

	pages http.Handler
	used  atomic.Bool
}

// NewLocal makes pages that use a client.
func NewLocal(grid *client.Client, log *slog.Logger) *Local {
	l := &Local{Path: "/" + strings.ToLower(rand.Text()) + "/", Once: "/" + strings.ToLower(rand.Text()) + "/"}
	s := &site{base: l.Path, log: log, connect: func(*http.Request) (*client.Client, func(), error) { return grid, func() {}, nil }}
	l.pages = http.StripPrefix(strings.TrimSuffix(l.Path, "/"), s.routes())
	return l
}

// Handler answers requests.
func (l *Local) Handler() http.Handler {
	return guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		under := func(secret string) bool {
			return subtle.ConstantTimeCompare([]byte((r.URL.Path + "/")[:min(len(r.URL.Path)+1, len(secret))]), []byte(secret)) == 1
		}
		switch {
		case r.URL.Path+"/" == l.Path, under(l.Once) && !l.used.Swap(true):
			http.Redirect(w, r, l.Path, http.StatusSeeOther)
		case under(l.Path):
			l.pages.ServeHTTP(w, r)
		default:
			http.Error(w, "Open the link that `sheaf dashboard` printed. Each start makes a new one.", http.StatusForbidden)
		}
	}))
}
