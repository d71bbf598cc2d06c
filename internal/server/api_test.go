package server

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/trust"
)

const oneTask = `{"command": ["true"], "sandbox": true}`

func TestIdempotencyKeyOutlastsARestart(t *testing.T) {
	f := newFixture(t)
	submit := func(key, id string) {
		t.Helper()
		if _, answer := f.request("POST /v1/jobs", f.owner, key, oneTask); !strings.HasPrefix(answer, `{"id":`+id+",") {
			t.Errorf("with the key %q: got %s, want job %s", key, answer, id)
		}
	}
	submit("a", "1")
	submit("a", "1")
	submit("", "2")
	submit("", "3")
	f.stop()
	f.start("")
	submit("a", "1")
	submit("b", "4")
}

func TestBadRequestsAreNamed(t *testing.T) {
	f := newFixture(t)
	f.request("POST /v1/jobs", f.owner, "", oneTask)
	job := func(field string) string { return strings.TrimSuffix(oneTask, "}") + "," + field + "}" }
	const submit = "POST /v1/jobs"
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{submit, "{", 400, "not valid"},
		{submit, oneTask + "\n" + oneTask, 400, "more than one JSON value"},
		{submit, oneTask + "}", 400, "not valid"},
		{submit, job(`"cpu": 1`), 400, "unknown field"},
		{submit, `{"sandbox": true}`, 400, "command is empty"},
		{submit, `{"command": ["true"], "dir": "here"}`, 400, "absolute"},
		{submit, job(`"cpus": -1`), 400, "cpus is -1"},
		{submit, job(`"policy": "best"`), 400, "best"},
		{submit, job(`"require": ["colour == 1"]`), 400, "colour"},
		{submit, job(`"env": ["X"]`), 400, "NAME=VALUE"},
		{submit, job(`"sources": [{"range": "9-1"}]`), 400, "reversed"},
		{submit, job(`"sources": [{}]`), 400, "no values"},
		{submit, job(`"sources": [{"range": "1-99999"}, {"range": "1-99999"}]`), 400, "split it"},
		{submit, job(`"sources": [{"list": "../history.db"}]`), 400, "no list"},
		{"POST /v1/lists", "[\"a\"]\n[\"a\",\"b\"]\n", 400, "row 2"},
		{"POST /v1/tokens", `{"kind": "machine"}`, 400, "server or owner"},
		{"POST /v1/jobs/1/cancel", `{"tasks": "2"}`, 400, "no task 2"},
		{"POST /v1/jobs/1/proof", `{"file": "../x"}`, 400, "must be named"},
		{"GET /v1/jobs/1/tasks?state=asleep", "", 400, "must be one of"},
		{"GET /v1/jobs?ended=x", "", 400, "whole number"},
		{"POST /v1/jobs/1/cancel?tasks=1", "", 400, `no query parameter \"tasks\": it takes none`},
		{"GET /v1/jobs/1/logs?task=1", "", 400, "it takes tasks, stream, tail"},
		{"GET /v1/jobs/1/logs?tasks=1&tasks=2", "", 400, "tasks more than once"},
		{"GET /v1/jobs/1/logs?tasks=1;2", "", 400, "query is not valid"},
		{"GET /v1/jobs/2", "", 404, "no job 2"},
		{"GET /v1/jobs/-1/events", "", 404, "no job -1"},
		{"GET /v2/jobs", "", 404, "no route"},
	} {
		if status, answer := f.request(c.line, f.owner, "", c.body); status != c.status || !strings.Contains(answer, c.want) {
			t.Errorf("%s %s: got %d %s, want %d with %q", c.line, c.body, status, answer, c.status, c.want)
		}
	}
}

func TestSecondServerIsRefused(t *testing.T) {
	f := newFixture(t)
	if _, err := Start(t.Context(), Config{Dir: f.dir, Private: true, Log: quiet}); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestTokenOfAnotherGridIsNamed(t *testing.T) {
	f := newFixture(t)
	stranger, err := client.New(trust.NewToken(trust.UserToken, trust.Pin{}, f.parse(f.owner).Addresses).Encode())
	check(t, err)
	_, err = stranger.Workers(t.Context())
	wantRefusal(t, err, client.CodeUnauthorized, "another grid")
}

func TestHistoryIndexIsBuiltAgain(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	job := f.run("1-3", "echo", "{}")
	f.stop()
	check(t, os.WriteFile(filepath.Join(f.dir, "history.db"), []byte("no longer a database"), 0o600))
	f.start("")
	f.wantLogs(job.ID, "", "1\n2\n3\n")
}

// BenchmarkRestartAfterMillionTasks measures from the start of a server until it
// answers a status request.
func BenchmarkRestartAfterMillionTasks(b *testing.B) {
	f := newFixture(b)
	for _, name := range []string{"w1", "w2", "w3", "w4"} {
		f.fakeWorker(name, 256, 0)
	}
	id := f.run("1-1000000", "echo", "{}").ID
	for b.Loop() {
		b.StopTimer()
		f.stop()
		b.StartTimer()
		f.start("")
		job, err := f.client.Job(b.Context(), id)
		if check(b, err); job.Tasks != (client.Counts{Total: 1e6, Succeeded: 1e6}) {
			b.Fatalf("after the restart: %+v", job.Tasks)
		}
	}
	f.wantLogs(id, "1,500000,1000000", "1\n500000\n1000000\n")
	if saved, _ := filepath.Glob(filepath.Join(f.dir, "journal.damaged-*")); len(saved) > 0 {
		b.Errorf("a sound journal was taken for damaged: %v", saved)
	}
}
