package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"sheaf/client"
	"sheaf/internal/bus"
	"sheaf/internal/proc"
	"sheaf/internal/rest"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
	"sheaf/policy"
)

func TestMain(m *testing.M) {
	proc.KeepIfAsked()
	os.Exit(m.Run())
}

var quiet = slog.New(slog.DiscardHandler)

func wantRefusal(t testing.TB, err error, code client.Code, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %v, want the refusal %s with %q", err, code, text)
	}
}

// fixture is a server on loopback, with its owner's client.
type fixture struct {
	testing.TB
	dir, owner, join string
	server           *Server
	client           *client.Client
	extra            []policy.Policy
}

func newFixture(t testing.TB, extra ...policy.Policy) *fixture {
	f := &fixture{TB: t, dir: t.TempDir(), extra: extra}
	f.start("127.0.0.1:0")
	t.Cleanup(f.stop)
	var err error
	f.owner, err = f.server.OwnerToken(t.Context(), "")
	check(t, err)
	f.join, err = f.server.JoinToken(t.Context())
	check(t, err)
	f.client, err = client.New(f.owner)
	check(t, err)
	return f
}

// start listens where the server last did, if the address is empty.
func (f *fixture) start(address string) {
	var err error
	f.server, err = Start(f.Context(), Config{Dir: f.dir, Listen: address, Extra: f.extra, Log: quiet})
	check(f, err)
}

func (f *fixture) stop() {
	if f.server != nil {
		check(f, f.server.Close())
		f.server = nil
	}
	f.client.Close()
}

func (f *fixture) parse(token string) trust.Token {
	parsed, err := trust.ParseToken(token)
	check(f, err)
	return parsed
}

// request makes a request that the client could not, such as "GET /v1/jobs".
func (f *fixture) request(line, token, key, body string) (status int, answer string) {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(f.Context(), method, "https://sheaf"+path, strings.NewReader(body))
	check(f, err)
	if request.Header.Set("Idempotency-Key", key); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	owner := f.parse(f.owner)
	response, err := (&http.Transport{DisableKeepAlives: true, DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return owner.Dial(ctx, "http/1.1")
	}}).RoundTrip(request)
	check(f, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	check(f, err)
	return response.StatusCode, string(data)
}

// enrol joins under a new key, and returns it with the worker's own credential.
func (f *fixture) enrol(name string) (nkeys.KeyPair, string) {
	key, err := nkeys.CreateUser()
	check(f, err)
	join := f.parse(f.join)
	application, err := trust.NewApplication(name, key, join.Pin, wire.Protocol)
	check(f, err)
	api := rest.NewClient(join, nil, func(r rest.Refusal) error { return errors.New(r.Message) })
	defer api.Close()
	token, err := rest.Call[trust.Admission](f.Context(), api, rest.Request{Method: http.MethodPost, Path: "/v1/workers", JSON: application})
	check(f, err)
	return key, token.Token
}

func (f *fixture) dialBus() net.Conn {
	conn, err := f.parse(f.join).Dial(f.Context(), bus.Protocol)
	check(f, err)
	return conn
}

// fakeWorker reports that each task succeeded as soon as it is assigned, by a wall
// clock that is off by skew.
func (f *fixture) fakeWorker(name string, slots int, skew time.Duration) {
	key, _ := f.enrol(name)
	orders := make(chan *wire.Orders, 1<<16)
	conn, err := bus.Connect(f.Context(), f.dialBus(), name, key, func(down *wire.Down) {
		if down.Orders != nil && len(down.Orders.Assign) > 0 {
			orders <- down.Orders
		}
	})
	check(f, err)
	f.Cleanup(conn.Close)
	go func() {
		report := &wire.Report{Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: slots}}}}
		for seq := uint64(1); ; seq++ {
			report.Link, report.Seq, report.Vitals = 1, seq, &wire.Vitals{Clock: time.Now().Add(skew).UnixMicro()}
			conn.Send(&wire.Up{Report: report})
			report = &wire.Report{}
			select {
			case <-conn.Closed():
				return
			case <-time.After(wire.Heartbeat):
			case o := <-orders:
				for _, a := range o.Assign {
					report.Results = append(report.Results, wire.Result{
						Attempt: a.Attempt, Outcome: wire.Succeeded, Duration: time.Microsecond, Stdout: wire.Log{Data: []byte(a.Values[0] + "\n")},
					})
				}
			}
		}
	}()
}

// run runs a command for each number of a range, and returns the ended job.
func (f *fixture) run(numbers string, command ...string) *client.Job {
	f.Helper()
	job, err := f.client.Submit(f.Context(), client.JobSpec{
		Command: client.Texts(command...), Sandbox: true, Sources: []client.Source{{Range: numbers}},
	})
	check(f, err)
	job, err = f.client.Wait(f.Context(), job.ID)
	check(f, err)
	return job
}

func (f *fixture) wantLogs(job int64, tasks, want string) {
	f.Helper()
	logs, err := f.client.Logs(f.Context(), job, client.LogsOptions{Tasks: tasks})
	check(f, err)
	got, err := io.ReadAll(logs)
	if err = errors.Join(err, logs.Close()); err != nil || string(got) != want {
		f.Errorf("the logs of %d.%s are %q, %v, want %q", job, tasks, got, err, want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
