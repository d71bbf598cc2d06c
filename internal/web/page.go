package web

import (
	"bytes"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"sheaf/client"
)

// This file renders a page in its frame, and makes its links.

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
