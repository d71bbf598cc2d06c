package server

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// person is a user who has logged in.
type person struct {
	*client.Client
	token, login *client.Token
}

func (f *fixture) newPerson(name string, role client.Role) person {
	f.Helper()
	token, err := f.client.CreateToken(f.Context(), client.TokenSpec{Kind: "user", User: name, UserChange: client.UserChange{Role: role}})
	check(f, err)
	return f.logIn(token)
}

func (f *fixture) connect(token string) *client.Client {
	c, err := client.New(token)
	check(f, err)
	f.Cleanup(c.Close)
	return c
}

func (f *fixture) logIn(token *client.Token) person {
	f.Helper()
	login, err := f.connect(token.Token).Login(f.Context())
	check(f, err)
	return person{f.connect(login.Token), token, login}
}

// answers is what a route gives another user and a viewer, for the job, bundle, token and name of
// alice, and a worker, for an attempt that is another's. The requests have no body.
type answers struct{ user, viewer, worker int }

var (
	forAll     = answers{200, 200, 403}
	jobState   = answers{404, 200, 403}
	jobContent = answers{404, 403, 403}
	forUsers   = answers{200, 403, 403}
	needsBody  = answers{400, 403, 403}
	forAdmins  = answers{403, 403, 403}
	ofAttempt  = answers{403, 403, 404}
)

// routeAnswers is kept apart from the table of routes, so that a new one has to be thought about twice.
var routeAnswers = map[string]answers{
	"POST /v1/jobs":                     needsBody,
	"POST /v1/workflows":                needsBody,
	"GET /v1/jobs":                      forAll,
	"GET /v1/jobs/{job}":                jobState,
	"GET /v1/jobs/{job}/tasks":          jobState,
	"GET /v1/jobs/{job}/why":            jobState,
	"GET /v1/jobs/{job}/timeline":       jobState,
	"POST /v1/jobs/{job}/calls":         jobContent,
	"GET /v1/jobs/{job}/returns":        jobContent,
	"GET /v1/jobs/{job}/failures":       jobContent,
	"GET /v1/jobs/{job}/logs":           jobContent,
	"GET /v1/jobs/{job}/events":         jobContent,
	"POST /v1/jobs/{job}/cancel":        jobContent,
	"POST /v1/jobs/{job}/hold":          jobContent,
	"POST /v1/jobs/{job}/suspend":       jobContent,
	"POST /v1/jobs/{job}/alter":         jobContent,
	"GET /v1/whoami":                    forAll,
	"POST /v1/jobs/{job}/release":       jobContent,
	"POST /v1/jobs/{job}/retry":         jobContent,
	"POST /v1/jobs/{job}/attach":        jobContent,
	"POST /v1/jobs/{job}/proof":         jobContent,
	"GET /v1/jobs/{job}/outputs":        jobContent,
	"DELETE /v1/jobs/{job}":             jobContent,
	"POST /v1/inputs/expand":            forUsers,
	"POST /v1/inputs":                   forUsers,
	"POST /v1/segments":                 forUsers,
	"POST /v1/blobs/missing":            forUsers,
	"PUT /v1/blobs/{blob}":              needsBody,
	"POST /v1/lists":                    forUsers,
	"GET /v1/bundles":                   forUsers,
	"PUT /v1/bundles/{bundle}":          {409, 403, 403},
	"DELETE /v1/bundles/{bundle}":       {404, 403, 403},
	"GET /v1/workers":                   forAll,
	"GET /v1/usage":                     forAll,
	"GET /v1/usage/attempts":            forAll,
	"GET /v1/queues":                    forAll,
	"GET /v1/resources":                 forAll,
	"GET /v1/shares":                    forAll,
	"GET /v1/config":                    forAdmins,
	"GET /v1/forecast":                  forAll,
	"GET /v1/activity":                  forAll,
	"GET /v1/availability":              forAll,
	"POST /v1/workers/{worker}/drain":   forAdmins,
	"POST /v1/workers/{worker}/resume":  forAdmins,
	"POST /v1/workers/{worker}/approve": forAdmins,
	"POST /v1/workers/{worker}/revoke":  forAdmins,
	"POST /v1/tokens":                   forAdmins,
	"GET /v1/tokens":                    forAll,
	"DELETE /v1/tokens/{token}":         {404, 404, 403},
	"GET /v1/users":                     forAdmins,
	"PATCH /v1/users/{user}":            forAdmins,
	"DELETE /v1/users/{user}":           forAdmins,
	"POST /v1/demand":                   forAdmins,
	"POST /v1/pilots":                   forAdmins,
	"DELETE /v1/pilots/{worker}":        forAdmins,
	"GET /v1/backup":                    forAdmins,
	"GET /v1/servers":                   forAdmins,
	"DELETE /v1/servers/{server}":       forAdmins,
	"POST /v1/servers":                  {403, 403, 403},
	"PUT /v1/servers/{server}":          {403, 403, 403},
	"POST /v1/servers/{server}/tokens":  {403, 403, 403},
	"GET /v1/audit":                     forAdmins,
	"GET /v1/openapi.json":              forAll,
	"GET /metrics":                      {403, 200, 403},
	"POST /v1/login":                    forAll,
	"POST /v1/logout":                   forAll,

	"POST /v1/workers":                                {403, 403, 403},
	"GET /v1/membership":                              {403, 403, 200},
	"POST /v1/blobs":                                  {403, 403, 200},
	"GET /v1/attempts/{attempt}/blobs/{blob}":         ofAttempt,
	"GET /v1/attempts/{attempt}/blobs/{blob}/{piece}": ofAttempt,
	"GET /v1/attempts/{attempt}/upstream":             ofAttempt,
	"GET /v1/attempts/{attempt}/argument":             ofAttempt,
	"GET /v1/attempts/{attempt}/snapshot":             ofAttempt,
	"POST /v1/attempts/{attempt}/snapshot":            ofAttempt,
	"POST /v1/attempts/{attempt}/user":                ofAttempt,
	"POST /v1/attempts/{attempt}/leader":              ofAttempt,
	"POST /v1/attempts/{attempt}/members/{member}":    ofAttempt,
}

// route is one of the API's, with the kind of token that it needs.
type route struct {
	pattern string
	kind    trust.Kind
}

func readRoutes(t *testing.T) (routes []route) {
	table, err := os.ReadFile("api/routes.go")
	check(t, err)
	kinds := map[string]trust.Kind{
		"applicants": trust.JoinToken, "members": trust.MachineToken, "workers": trust.MachineToken, "recruits": trust.ServerToken, "servers": trust.ClusterToken,
	}
	for _, row := range regexp.MustCompile(`\{"([A-Z]+ /\S*)", (\w+),`).FindAllStringSubmatch(string(table), -1) {
		routes = append(routes, route{row[1], cmp.Or(kinds[row[2]], trust.UserToken)})
	}
	return routes
}

// TestEveryRouteAsEverybody has its counterpart for the bus in TestEverySubjectAsEverybody.
func TestEveryRouteAsEverybody(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const secret = "alices-secret"
	alice, input := f.newPerson("alice", ""), blob.Name([]byte(secret))
	list := f.storeInput(alice, secret, secret+"/in")
	f.wantStatus("PUT /v1/bundles/"+secret, alice.login.Token, `{"list": "`+list+`"}`, 200)
	job, err := alice.Submit(ctx, client.JobSpec{Command: client.Texts("echo", secret), InputList: list})
	check(t, err)
	attempt, holder := f.holdingWorker("holder")
	fill := strings.NewReplacer("{job}", fmt.Sprint(job.ID), "{blob}", input, "{bundle}", secret, "{worker}", "holder",
		"{token}", alice.login.ID, "{user}", "alice", "{attempt}", fmt.Sprint(attempt), "{piece}", "0").Replace
	f.wantStatus(fill("GET /v1/attempts/{attempt}/blobs/{blob}"), holder, "", 200)

	_, machine := f.enrol("w1")
	_, barred := f.enrol("w2")
	_, err = f.client.RevokeWorker(ctx, "w2")
	check(t, err)
	gone := f.newPerson("gone", client.RoleAdmin)
	check(t, gone.Logout(ctx))
	owner, routes := f.parse(f.owner), readRoutes(t)
	for _, r := range routes {
		want, known := routeAnswers[r.pattern]
		if !known {
			t.Errorf("this test does not know the route %s: add it to routeAnswers", r.pattern)
			continue
		}
		line := fill(r.pattern)
		for _, nobody := range []string{"", "nonsense", gone.login.Token, trust.NewToken(r.kind, owner.Pin, nil).Encode()} {
			f.wantStatus(line, nobody, "", http.StatusUnauthorized)
		}
		// New tokens, since one of the routes ends them.
		if answer := f.wantStatus(line, f.newPerson("bob", "").token.Token, "", want.user); want.user == 200 &&
			(strings.Contains(answer, secret) || strings.Contains(answer, "alice") && r.pattern != "GET /v1/shares") {
			t.Errorf("%s tells another user: %s", line, answer)
		}
		f.wantStatus(line, f.newPerson("eye", client.RoleViewer).token.Token, "", want.viewer)
		f.wantStatus(line, machine, "", want.worker)
		if r.pattern != "GET /v1/membership" {
			f.wantStatus(line, barred, "", http.StatusForbidden)
		}
		if relabelled := f.parse(f.join); r.pattern != "POST /v1/workers" {
			relabelled.Kind = r.kind
			f.wantStatus(line, relabelled.Encode(), "", http.StatusForbidden)
		}
	}
	for pattern := range routeAnswers {
		if !slices.ContainsFunc(routes, func(r route) bool { return r.pattern == pattern }) {
			t.Errorf("there is no route %s", pattern)
		}
	}
	if job, err = alice.Job(ctx, job.ID); err != nil || job.State.Ended() || job.Held > 0 {
		t.Errorf("alice's job is %+v, %v", job, err)
	}
}

func (f *fixture) wantStatus(line, token, body string, want int) string {
	f.Helper()
	got, answer := f.request(line, token, "", body)
	if got != want {
		f.Errorf("%s: got %d %s, want %d", line, got, answer, want)
	}
	return answer
}

// listIn is the name in the answer to an upload.
func listIn(answer string) string {
	return strings.TrimSuffix(strings.TrimPrefix(answer, `{"list":"`), "\"}\n")
}

// storeInput uploads one file, and returns the list of inputs that has it.
func (f *fixture) storeInput(p person, content, path string) string {
	f.Helper()
	name := blob.Name([]byte(content))
	f.wantStatus("PUT /v1/blobs/"+name, p.login.Token, content, 200)
	return listIn(f.wantStatus("POST /v1/inputs", p.login.Token, fmt.Sprintf(`[{"path": %q, "mode": 420, "blob": %q}]`, path, name), 200))
}

func TestKnowingAHashIsNotEnough(t *testing.T) {
	f := newFixture(t)
	alice, bob := f.newPerson("alice", "").login.Token, f.newPerson("bob", client.RoleAdmin)
	name, inputs := blob.Name([]byte("data")), f.storeInput(person{login: &client.Token{Token: alice}}, "data", "d/in")
	segment := fmt.Sprintf(`{"blob": %q, "size": 4}`, name)
	segments, items := listIn(f.wantStatus("POST /v1/segments", alice, segment, 200)), listIn(f.wantStatus("POST /v1/lists", alice, `["item"]`, 200))
	// A list that bob has written himself, and that names what he does not have.
	g, err := f.server.Grid()
	check(t, err)
	forged, err := g.Blobs.Read(inputs)
	check(t, err)
	forge := func() { f.wantStatus("PUT /v1/blobs/"+inputs, bob.login.Token, string(forged), 200) }

	for _, between := range []func(){func() {}, f.restart, func() { f.checkpoint(); f.restart() }, forge} {
		between()
		for _, r := range []struct{ line, body string }{
			{"POST /v1/inputs", `[{"path": "x", "mode": 420, "blob": "` + name + `"}]`},
			{"POST /v1/inputs", `[{"path": "x", "mode": 420, "list": "` + segments + `"}]`},
			{"POST /v1/segments", segment},
			{"PUT /v1/bundles/d", `{"list": "` + inputs + `"}`},
			{"POST /v1/jobs", `{"command": ["true"], "input_list": "` + inputs + `"}`},
			{"POST /v1/jobs", `{"command": ["true"], "task_input_list": "` + inputs + `"}`},
			{"POST /v1/jobs", `{"command": ["true"], "sandbox": true, "sources": [{"list": "` + items + `"}]}`},
			{"POST /v1/inputs/expand", `{"inputs": ["{}"], "sources": [{"list": "` + items + `"}]}`},
		} {
			f.wantStatus(r.line, alice, r.body, 200)
			if status, answer := f.request(r.line, bob.login.Token, "", r.body); status < 400 || !strings.Contains(answer, " no ") {
				t.Errorf("%s %s: got %d %s", r.line, r.body, status, answer)
			}
		}
		asked := `["` + name + `"]`
		if hers, his := f.wantStatus("POST /v1/blobs/missing", alice, asked, 200), f.wantStatus("POST /v1/blobs/missing", bob.login.Token, asked, 200); hers != "[]\n" || his != asked+"\n" {
			t.Errorf("missing for alice: %s, and for bob: %s", hers, his)
		}
	}
	f.wantStatus("POST /v1/jobs", bob.login.Token, `{"command": ["true"], "input_list": "`+f.storeInput(bob, "data", "d/in")+`"}`, 200)
}

func (f *fixture) restart() {
	f.stop()
	f.start("")
}

func TestOtherUsersJobsCannotBeNamed(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	alice, bob := f.newPerson("alice", ""), f.newPerson("bob", "")
	for i, p := range []person{alice, bob, alice} { // a key is its user's own
		if _, answer := f.request("POST /v1/jobs", p.login.Token, "key", oneTask); !strings.HasPrefix(answer, fmt.Sprintf(`{"id":%d,`, i%2+1)) {
			t.Errorf("submission %d: %s", i, answer)
		}
	}
	_, err := alice.Cancel(ctx, 1, "")
	check(t, err)
	_, err = bob.Submit(ctx, client.JobSpec{Command: client.Texts("true"), Sandbox: true, After: []client.Dependency{{Job: 1}}})
	wantRefusal(t, err, client.CodeInvalid, "there is no job 1")
	_, err = bob.Submit(ctx, client.JobSpec{Command: client.Texts("true"), Sandbox: true, Resume: 1})
	wantRefusal(t, err, client.CodeNotFound, "there is no job 1")
}

func TestStatusNamesNoOtherUsersJob(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	alice, after := f.newPerson("alice", ""), idle
	after.After = []client.Dependency{{Job: 1, For: client.Wait(spec.ForEnd)}}
	for i, c := range []*client.Client{alice.Client, f.client, alice.Client} {
		job := after
		if job.Name = fmt.Sprint("name", i+1); i == 0 {
			job.After = nil
		}
		_, err := c.Submit(ctx, job)
		check(t, err)
	}
	for c, want := range map[*client.Client][]int64{alice.Client: {3}, f.client: {2, 3}} {
		job, err := c.Job(ctx, 1)
		check(t, err)
		listed, err := c.Jobs(ctx, client.JobsOptions{})
		if check(t, err); !slices.Equal(job.Dependents, want) || !slices.Equal(listed[0].Dependents, want) {
			t.Errorf("the dependents are %v, and listed as %v, want %v", job.Dependents, listed[0].Dependents, want)
		}
	}
	f.wantStatus("POST /v1/jobs/3/alter", f.owner, `{"after": [{"job": 2}]}`, 200)
	if answer := f.wantStatus("GET /v1/jobs/3", alice.login.Token, "", 200); strings.Contains(answer, "name2") {
		t.Errorf("her job names another's: %s", answer)
	}
	f.wantStatus("POST /v1/jobs/1/cancel", alice.login.Token, "", 200)
	if answer := f.wantStatus("DELETE /v1/jobs/1", alice.login.Token, "", 409); !strings.Contains(answer, "another user's job") {
		t.Errorf("forgetting it is refused with %s", answer)
	}
}

// A call's argument runs under the account of the job's user, and its result goes to their program.
func TestOnlyItsOwnUserCallsAResidentJob(t *testing.T) {
	f := newFixture(t)
	job, err := f.newPerson("alice", "").Submit(t.Context(), client.JobSpec{Command: client.Texts("program", "function"), Resident: true})
	check(t, err)
	f.wantStatus(fmt.Sprintf("POST /v1/jobs/%d/calls", job.ID), f.owner, `{"first": 1, "arguments": ["AA=="]}`, http.StatusForbidden)
}
