package server

import (
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/server/audit"
	"sheaf/internal/web"
)

var idle = client.JobSpec{Command: client.Texts("true"), Sandbox: true}

// watch opens a stream that would never end, and returns a function that waits for its error.
func (f *fixture) watch(p person) func() error {
	f.Helper()
	job, err := p.Submit(f.Context(), idle)
	check(f, err)
	next, stop := iter.Pull2(p.Watch(f.Context(), job.ID, client.WatchOptions{}))
	_, err, _ = next()
	check(f, err)
	return func() error {
		defer stop()
		for {
			if _, err, more := next(); err != nil || !more {
				return err
			}
		}
	}
}

func TestRevokingATokenEndsItsLoginsAndTheirStreams(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	desk, other := f.newPerson("alice", ""), f.newPerson("alice", "")
	laptop := f.logIn(desk.token)
	_, err := desk.Login(ctx)
	wantRefusal(t, err, client.CodeForbidden, "a login already")

	end := f.watch(laptop)
	_, err = desk.RevokeToken(ctx, laptop.login.ID)
	check(t, err)
	wantRefusal(t, end(), client.CodeUnauthorized, "revoked")
	end = f.watch(desk)
	_, err = f.client.RevokeToken(ctx, desk.token.ID)
	check(t, err)
	wantRefusal(t, end(), client.CodeUnauthorized, "revoked")

	f.restart()
	_, err = desk.Workers(ctx)
	wantRefusal(t, err, client.CodeUnauthorized, "revoked")
	if left, err := other.Tokens(ctx); err != nil || len(left) != 2 {
		t.Errorf("alice's other token and its login: %+v, %v", left, err)
	}
}

func TestALoginEndsWhenItsTokenSaid(t *testing.T) {
	f := newFixture(t)
	if lasting := f.newPerson("alice", ""); lasting.token.Expires.IsZero() || !lasting.login.Expires.IsZero() {
		t.Errorf("by default: %+v, with the login %+v", lasting.token, lasting.login)
	}
	token, err := f.client.CreateToken(t.Context(), client.TokenSpec{Kind: "user", User: "guest", Lifetime: 3600})
	check(t, err)
	guest := f.logIn(token)
	if !guest.login.Expires.Equal(token.Expires) {
		t.Errorf("the login ends at %v, and its token at %v", guest.login.Expires, token.Expires)
	}
	// The stream must be open before the login ends, however slow the machine is.
	job, err := guest.Submit(t.Context(), idle)
	check(t, err)
	g, digest := f.grid(), f.parse(guest.login.Token).Digest()
	for life, opened := int64(1), false; !opened; life *= 2 {
		check(t, g.Read(func() error {
			grant := g.Registry.Grants[digest]
			grant.Expires = time.Now().Unix() + life
			g.Registry.Grants[digest] = grant
			return nil
		}))
		for _, err = range guest.Watch(t.Context(), job.ID, client.WatchOptions{}) {
			opened = opened || err == nil
		}
		if wantRefusal(t, err, client.CodeUnauthorized, "the login expired"); t.Failed() {
			return
		}
	}
}

func TestOnlyTheOwnerManagesAdministrators(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	admin, peer := f.newPerson("ada", client.RoleAdmin), f.newPerson("peer", client.RoleAdmin)
	bob := f.newPerson("bob", "")
	for line, body := range map[string]string{
		"POST /v1/tokens":                    `{"kind": "owner"}`,
		"POST /v1/tokens#self":               `{"kind": "user", "user": "ada"}`,
		"POST /v1/tokens#demote":             `{"kind": "user", "user": "peer", "role": "user"}`,
		"POST /v1/tokens#new":                `{"kind": "user", "user": "new", "role": "admin"}`,
		"PATCH /v1/users/bob":                `{"role": "admin"}`,
		"PATCH /v1/users/owner":              `{"account": "daemon"}`,
		"DELETE /v1/users/peer":              "",
		"DELETE /v1/tokens/" + peer.login.ID: "",
	} {
		line, _, _ = strings.Cut(line, "#")
		f.wantStatus(line, admin.login.Token, body, 403)
	}
	for _, body := range []string{`"user": "owner"`, `"user": "server"`, `"user": "a b"`, `"user": ""`, `"user": "x", "role": "owner"`, `"user": "x", "account": "-u"`} {
		f.wantStatus("POST /v1/tokens", f.owner, `{"kind": "user", `+body+`}`, 400)
	}
	f.wantStatus("DELETE /v1/users/owner", f.owner, "", 409)

	end := f.watch(bob)
	_, err := admin.ChangeUser(ctx, "bob", client.UserChange{Role: client.RoleViewer})
	check(t, err)
	wantRefusal(t, end(), client.CodeForbidden, "viewer")
}

func TestRemovingAUser(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	alice := f.newPerson("alice", "")
	list := f.storeInput(alice, "data", "d/in")
	f.wantStatus("PUT /v1/bundles/d", alice.login.Token, `{"list": "`+list+`"}`, 200)
	end := f.watch(alice)
	if removed, err := f.client.RemoveUser(ctx, "alice"); err != nil || removed.Jobs != 1 || removed.Logins != 1 {
		t.Fatalf("got %+v, %v", removed, err)
	}
	_ = end() // with the job's end, or the refusal
	f.restart()
	if job, err := f.client.Job(ctx, 1); err != nil || job.State != client.Cancelled {
		t.Errorf("her job is %+v, %v", job, err)
	}
	f.wantStatus("GET /v1/jobs", alice.login.Token, "", 401)

	again := f.newPerson("alice", "")
	if len(again.token.Warnings) != 1 || f.wantStatus("GET /v1/bundles", again.login.Token, "", 200) != "" {
		t.Errorf("the name's next user is told %q, or has bundles", again.token.Warnings)
	}
	f.wantStatus("PUT /v1/bundles/d", again.login.Token, `{"list": "`+list+`"}`, 409)
}

func (f *fixture) audited(last int) (acts []string, entries []client.AuditEntry) {
	f.Helper()
	for e, err := range f.client.Audit(f.Context(), client.AuditOptions{Last: last}) {
		check(f, err)
		acts, entries = append(acts, e.User+" "+e.Action), append(entries, e)
	}
	return acts, entries
}

func TestAdministrativeActsAreOnRecord(t *testing.T) {
	f := newFixture(t)
	admin, bob := f.newPerson("ada", client.RoleAdmin), f.newPerson("bob", "")
	f.holdingWorkerOf("w1")
	f.wantStatus("POST /v1/jobs", bob.login.Token, oneTask, 200)
	f.wantStatus("POST /v1/jobs/1/hold", bob.login.Token, "", 200)
	want := []string{"server token.create", "server token.create", "owner user.create", "owner token.create", "ada token.create",
		"owner user.create", "owner token.create", "bob token.create", " worker.join"}
	for _, r := range []struct{ line, body, action string }{
		{"GET /v1/jobs/1", "", ""},
		{"POST /v1/jobs/1/cancel", `{"tasks": "7"}`, ""},
		{"GET /v1/jobs/1/logs", "", "job.read"},
		{"POST /v1/workers/w1/drain", "", "worker.drain"},
		{"POST /v1/workers/w1/resume", "", "worker.resume"},
		{"POST /v1/workers/w1/revoke", "", "worker.revoke"},
		{"POST /v1/workers/w1/approve", "", "worker.approve"},
		{"POST /v1/jobs/1/cancel", "", "job.cancel"},
		{"DELETE /v1/jobs/1", "", "job.forget"},
		{"PATCH /v1/users/bob", `{"account": "daemon"}`, "user.change"},
		{"DELETE /v1/tokens/" + bob.token.ID, "", "token.revoke"},
		{"DELETE /v1/users/bob", "", "user.remove"},
	} {
		if f.request(r.line, admin.login.Token, "", r.body); r.action != "" {
			want = append(want, "ada "+r.action)
		}
	}
	f.restart()
	if got, _ := f.audited(0); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAuditLogLeavesMemoryAndInTimeTheDisk(t *testing.T) {
	f := newFixture(t)
	g, err := f.server.Grid()
	check(t, err)
	for _, count := range []int{audit.PageSize, audit.PageSize, 3} {
		check(t, g.Do(func() error {
			for i := range count {
				g.Audit(audit.Server, "test.act", fmt.Sprint(i), "")
			}
			return nil
		}))
		f.checkpoint()
	}
	f.restart()
	g, err = f.server.Grid()
	check(t, err)
	future := time.Now().Add(time.Hour)
	check(t, g.Collect(t.Context(), future, future))
	_, all := f.audited(0)
	_, last := f.audited(5)
	if len(all) != 2*audit.PageSize+5 || !slices.Equal(last, all[len(all)-5:]) || len(g.AuditLog.Recent) != 3 {
		t.Errorf("%d entries, of which %d in memory; the last are %+v", len(all), len(g.AuditLog.Recent), last)
	}
	check(t, g.ExpireAudit(future))
	check(t, g.Collect(t.Context(), future, future))
	f.restart()
	if _, left := f.audited(0); !slices.Equal(left, all[len(all)-3:]) {
		t.Errorf("%d entries are left", len(left))
	}
}

func TestActsThroughHostedPagesHaveTheVisitorsAddress(t *testing.T) {
	f := newFixture(t)
	pages := NoteVisitors(web.Hosted(f.server.DialAPI, quiet))
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "https://sheaf/login", strings.NewReader("token="+f.newPerson("alice", "").token.Token))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.RemoteAddr = "192.0.2.7:4000"
	answer := httptest.NewRecorder()
	pages.ServeHTTP(answer, request)
	if _, last := f.audited(1); answer.Code != http.StatusSeeOther || last[0].User != "alice" || last[0].Address != "192.0.2.7" {
		t.Errorf("the login is answered with %d, and on record as %+v", answer.Code, last)
	}
}
