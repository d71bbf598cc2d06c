package server

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sheaf/internal/bus"
	"sheaf/internal/wire"
	"sheaf/policy"
)

func nameOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestWorkerGetsOnlyItsOwnAttemptsBlobs(t *testing.T) {
	f := newFixture(t)
	_, blobs := f.submitInput(nil, "first task's", "second task's")
	_, foreign := f.submitInput([]string{`os == "none"`}, "another job's")
	_, stranger := f.enrol("w2")
	key, own := f.enrol("w1")
	assigned := make(chan wire.AttemptID, 16)
	conn, err := bus.Connect(t.Context(), f.dialBus(), "w1", key, func(down *wire.Down) {
		if down.Orders != nil && len(down.Orders.Assign) > 0 {
			assigned <- down.Orders.Assign[0].Attempt
		}
	})
	check(t, err)
	defer conn.Close()
	conn.Send(&wire.Up{Report: &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: 1}}}}})
	attempt := <-assigned
	for _, c := range []struct {
		what, token string
		attempt     wire.AttemptID
		blob        string
		status      int
	}{
		{"its own input", own, attempt, blobs[0], http.StatusOK},
		{"another task's input", own, attempt, blobs[1], http.StatusForbidden},
		{"another job's input", own, attempt, foreign[0], http.StatusForbidden},
		{"an attempt that there is not", own, attempt + 1000, blobs[0], http.StatusNotFound},
		{"another worker's attempt", stranger, attempt, blobs[0], http.StatusNotFound},
	} {
		status, answer := f.request(fmt.Sprintf("GET /v1/attempts/%d/blobs/%s", c.attempt, c.blob), c.token, "", "")
		if status != c.status || (strings.TrimSpace(answer) == "first task's") != (status == http.StatusOK) {
			t.Errorf("%s: got %d %s, want %d", c.what, status, answer, c.status)
		}
	}
}

func TestBadUploadsAreRefused(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ line, body, want string }{
		{"PUT /v1/blobs/" + nameOf("right"), "wrong", "does not match"},
		{"PUT /v1/blobs/" + nameOf("right") + "?size=9", "right", "shorter"},
		{"PUT /v1/blobs/right", "right", "not the name of a blob"},
		{"POST /v1/inputs", `[{"path": "../x"}]`, "leaves the sandbox"},
	} {
		if status, answer := f.request(c.line, f.owner, "", c.body); status != http.StatusBadRequest || !strings.Contains(answer, c.want) {
			t.Errorf("%s: got %d %s, want %q", c.line, status, answer, c.want)
		}
	}
	f.wantBlobs(false, nameOf("right"), nameOf("wrong"))
}
