package web

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"regexp"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/trust"
)

// loginCookie holds a login of the browser's own, so that the pages keep no sessions, and any of a
// cluster's servers can serve them. Its prefix has browsers bind it to HTTPS and to this host.
const loginCookie = "__Host-sheaf"

var errNoLogin = refusal.New(client.CodeUnauthorized, "not logged in")

type hosted struct {
	site
	dial func(context.Context) (net.Conn, error)
}

// Hosted makes pages for all a grid's users, who log in with their tokens. It reaches the API by dial.
func Hosted(dial func(context.Context) (net.Conn, error), log *slog.Logger) http.Handler {
	h := &hosted{site{base: "/", hosted: true, log: log}, dial}
	h.connect = h.fromCookie
	mux := h.routes()
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { h.ask(w, r, http.StatusOK, "") })
	mux.HandleFunc("POST /login", h.logIn)
	mux.HandleFunc("POST /logout", func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, logOut) })
	return guard(mux)
}

func (h *hosted) fromCookie(r *http.Request) (*client.Client, func(), error) {
	cookie, err := r.Cookie(loginCookie)
	if err != nil {
		return nil, nil, errNoLogin
	}
	grid, err := client.New(cookie.Value, client.WithDialer(h.dial))
	if err != nil {
		return nil, nil, err
	}
	return grid, grid.Close, nil
}

type loginPage struct{ Refusal, Next string }

// ownPage matches the paths that a login may lead on to.
var ownPage = regexp.MustCompile(`^(jobs|workers|usage)(/\w[\w.-]*)*$`)

func (h *hosted) ask(w http.ResponseWriter, r *http.Request, status int, why string) {
	(&visit{site: &h.site, w: w, r: r}).render(status, "login", page{Title: "Log in", Body: loginPage{why, r.FormValue("next")}})
}

func (h *hosted) logIn(w http.ResponseWriter, r *http.Request) {
	login, err := h.exchange(r.Context(), r.PostFormValue("token"))
	if err != nil {
		h.ask(w, r, http.StatusUnauthorized, err.Error())
		return
	}
	setLogin(w, login)
	http.Redirect(w, r, h.base+ownPage.FindString(r.PostFormValue("next")), http.StatusSeeOther)
}

// exchange leaves out the login's addresses and its key, since the pages submit no job.
func (h *hosted) exchange(ctx context.Context, token string) (string, error) {
	grid, err := client.New(token, client.WithDialer(h.dial))
	if err != nil {
		return "", err
	}
	defer grid.Close()
	login, err := grid.Login(ctx)
	if err != nil {
		return "", err
	}
	parsed, err := trust.ParseToken(login.Token)
	parsed.Addresses = nil
	return parsed.Bearer(), err
}

// setLogin takes the empty string for none. Lax lets a link from elsewhere open a page, which changes nothing.
func setLogin(w http.ResponseWriter, login string) {
	const month = 30 * 24 * 60 * 60
	cookie := &http.Cookie{Name: loginCookie, Value: login, Path: "/", MaxAge: month, Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if login == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

func logOut(v *visit) error {
	setLogin(v.w, "")
	if err := v.grid.Logout(v.ctx); err != nil {
		return err
	}
	v.redirect("login")
	return nil
}
