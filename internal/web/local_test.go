package web

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestTheBrowsersLinkWorksOnce(t *testing.T) {
	l := NewLocal(nil, slog.New(slog.DiscardHandler))
	for _, want := range []struct {
		path, location string
		status         int
	}{
		{"/", "", http.StatusForbidden},
		{l.Once, l.Path, http.StatusSeeOther},
		{l.Once, "", http.StatusForbidden},
		{l.Path[:len(l.Path)-1], l.Path, http.StatusSeeOther},
		{l.Path + "static/style.css", "", http.StatusOK},
	} {
		answer := httptest.NewRecorder()
		l.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, want.path, nil))
		if location := answer.Header().Get("Location"); answer.Code != want.status || location != want.location {
			t.Errorf("%s gave %d to %q, want %d to %q", want.path, answer.Code, location, want.status, want.location)
		}
	}
}
