package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/bus"
	"sheaf/internal/relay"
	"sheaf/internal/rest"
	"sheaf/internal/wire"
	"sheaf/policy"
)

func TestInteractiveJobsAreOneTaskThatRunsOnce(t *testing.T) {
	f := newFixture(t)
	for field, want := range map[string]string{
		`"sources": [{"range": "1-2"}]`: "cannot have sources", `"retries": 1`: "cannot have retries", `"replicate": "on"`: "cannot have replicate",
		`"on_lost": "rerun"`: "cannot have on_lost", `"reconnect": 0.1`: "at least 1s",
	} {
		if status, answer := f.request("POST /v1/jobs", f.owner, "", `{"sandbox": true, "interactive": true, `+field+"}"); status != 400 || !strings.Contains(answer, want) {
			t.Errorf("with %s: got %d %s, want %q", field, status, answer, want)
		}
	}
	f.request("POST /v1/jobs", f.owner, "", oneTask)
	if status, answer := f.request("POST /v1/jobs/1/attach", f.owner, "", ""); status != 409 {
		t.Errorf("attaching to an ordinary job: got %d %s", status, answer)
	}
}

func TestLeaderMeetsOnlyItsOwnMembers(t *testing.T) {
	f := newFixture(t)
	tokens := map[string]string{}
	for _, name := range []string{"a", "b"} {
		tokens[name] = f.idleWorker(name, 2)
	}
	for range 2 { // attempts 1 and 2, then 3 and 4
		_, err := f.client.Submit(t.Context(), client.JobSpec{Command: client.Texts("true"), Sandbox: true, Nodes: 2})
		check(t, err)
	}
	// upgrade asks as each worker, until the one that has the attempt gets any other answer than a refusal.
	upgrade := func(ctx context.Context, path string) (conn io.ReadWriteCloser) {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			for _, token := range tokens {
				api := rest.NewClient(f.parse(token), nil, func(r rest.Refusal) error { return errors.New(r.Code) })
				conn, _ = api.Upgrade(ctx, "/v1/attempts/"+path, relay.Protocol, time.Minute)
				if api.Close(); conn != nil {
					return conn
				}
			}
		}
		return nil
	}
	for _, member := range []string{"2", "4"} {
		go func() {
			if conn := upgrade(t.Context(), member+"/leader"); conn != nil {
				_, _ = io.WriteString(conn, member)
				_ = conn.Close()
			}
		}()
	}
	go func() {
		if upgrade(t.Context(), "1/members/4") != nil {
			t.Error("a leader has reached another's member")
		}
	}()
	for _, leader := range []int{1, 3} {
		conn := upgrade(t.Context(), fmt.Sprint(leader, "/members/", leader+1))
		if got, _ := io.ReadAll(conn); string(got) != fmt.Sprint(leader+1) {
			t.Errorf("attempt %d has met %q", leader, got)
		}
		check(t, conn.Close())
	}
	_, stranger := f.enrol("stranger")
	for _, path := range []string{"1/user", "2/leader", "1/members/2"} {
		if status, answer := f.request("POST /v1/attempts/"+path, stranger, "", ""); status != 404 {
			t.Errorf("%s, for another worker: got %d %s", path, status, answer)
		}
	}
}

// idleWorker takes attempts, and never ends them. It returns its credential.
func (f *fixture) idleWorker(name string, slots int) string {
	key, token := f.enrol(name)
	linked := make(chan struct{}, 64)
	conn, err := bus.Connect(f.Context(), f.dialBus(), name, key, func(*wire.Down) { linked <- struct{}{} })
	check(f, err)
	f.Cleanup(conn.Close)
	conn.Send(&wire.Up{Report: &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: slots}}}}})
	<-linked
	return token
}

func TestOnlyItsOwnUserAttaches(t *testing.T) {
	f := newFixture(t)
	_, err := f.newPerson("alice", "").Submit(t.Context(), client.JobSpec{Interactive: true, Sandbox: true})
	check(t, err)
	f.wantStatus("POST /v1/jobs/1/attach", f.owner, "", 403)
}
