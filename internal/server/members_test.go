package server

import (
	"encoding/hex"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"sheaf/client"
	"sheaf/internal/bus"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// holder is a worker that takes tasks and runs none.
type holder struct {
	*bus.Conn
	token    string
	assigned chan wire.AttemptID
}

func (f *fixture) holdingWorkerOf(name string, machine ...wire.Machine) holder {
	f.Helper()
	key, token := f.enrol(name)
	h, greeted := holder{token: token, assigned: make(chan wire.AttemptID, 100)}, make(chan struct{}, 100)
	var err error
	h.Conn, err = bus.Connect(f.Context(), f.dialBus(), name, key, func(down *wire.Down) {
		if greeted <- struct{}{}; down.Orders != nil {
			for _, a := range down.Orders.Assign {
				h.assigned <- a.Attempt
			}
		}
	})
	check(f, err)
	f.Cleanup(h.Close)
	hello := &wire.Hello{Machine: append(machine, wire.Machine{})[0]}
	hello.Machine.Capacity = policy.Resources{CPUs: 1}
	h.Send(&wire.Up{Report: &wire.Report{Link: 1, Seq: 1, Hello: hello}})
	<-greeted
	return h
}

// holdingWorker returns the attempt that a new worker is given, and its credential.
func (f *fixture) holdingWorker(name string) (wire.AttemptID, string) {
	h := f.holdingWorkerOf(name)
	return <-h.assigned, h.token
}

type busDialer struct{ *fixture }

func (d busDialer) Dial(string, string) (net.Conn, error) { return d.dialBus(), nil }

func (f *fixture) enterBus(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, nats.SetCustomDialer(busDialer{f}), nats.SkipHostLookup(), nats.NoReconnect(),
		nats.Timeout(time.Minute), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
}

func (f *fixture) asWorker(name string, key nkeys.KeyPair) []nats.Option {
	public, err := key.PublicKey()
	check(f, err)
	return []nats.Option{nats.Name(name), nats.Nkey(public, key.Sign)}
}

func TestEverySubjectAsEverybody(t *testing.T) {
	f := newFixture(t)
	approving := *f.server.rules.Load()
	approving.Setup.ApproveWorkers = true // the fixture's own token for workers needs no approval
	f.server.rules.Store(&approving)
	revoked, _ := f.enrol("w2")
	_, err := f.client.RevokeWorker(t.Context(), "w2")
	check(t, err)
	key, _ := f.enrol("w1")
	join, err := f.client.CreateToken(t.Context(), client.TokenSpec{Kind: "worker"})
	check(t, err)
	f.join = join.Token
	pending, _ := f.enrol("w3")
	login := f.newPerson("alice", "").login.Token
	for who, options := range map[string][]nats.Option{
		"nobody": nil, "a user's token": {nats.Token(login)}, "a user's password": {nats.UserInfo("alice", login)},
		"the owner": {nats.UserInfo("server journal", f.owner)}, "a revoked worker": f.asWorker("w2", revoked), "a pending worker": f.asWorker("w3", pending),
	} {
		if conn, err := f.enterBus(options...); err == nil {
			conn.Close()
			t.Errorf("%s entered the bus", who)
		}
	}

	conn, err := f.enterBus(f.asWorker("w1", key)...)
	check(t, err)
	defer conn.Close()
	// A refusal comes before the answer to a flush.
	refused := func(subject string, err error) bool {
		check(t, errors.Join(err, conn.Flush()))
		return errors.Is(conn.LastError(), nats.ErrPermissionViolation) && strings.Contains(conn.LastError().Error(), `"`+subject+`"`)
	}
	g, err := f.server.Grid()
	check(t, err)
	listened, err := g.Bus.Subjects()
	check(t, err)
	self, other := hex.EncodeToString([]byte("w1")), hex.EncodeToString([]byte("w2"))
	subjects := []string{"up." + self, "up." + other, "down." + other, "down." + self, "journal", "$JS.API.STREAM.INFO.JOURNAL", "$SYS.REQ.USER.INFO"}
	for _, subject := range listened {
		if subject != "up.*" && !strings.HasPrefix(subject, "$SYS.") {
			t.Errorf("this test does not know the subject %s, which is listened to in the workers' account", subject)
		}
	}
	for _, subject := range subjects {
		if got := refused(subject, conn.Publish(subject, nil)); got != (subject != "up."+self) {
			t.Errorf("publishing on %s: refused is %v", subject, got)
		}
	}
	for _, subject := range append(subjects, "down.*", "up.*", ">", "_INBOX.>") {
		if _, err := conn.SubscribeSync(subject); refused(subject, err) != (subject != "down."+self) {
			t.Errorf("subscribing to %s: the last error is %v", subject, conn.LastError())
		}
	}
}

func TestRevokedWorkerLosesItsTasksAndItsName(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	first := f.holdingWorkerOf("w1")
	_, err := f.client.Submit(ctx, client.JobSpec{Command: client.Texts("true"), Sandbox: true, OnLost: string(spec.Wait)})
	check(t, err)
	<-first.assigned
	second := f.holdingWorkerOf("w2")
	_, err = f.client.RevokeWorker(ctx, "w1")
	check(t, err)
	<-first.Closed()
	<-second.assigned
	f.restart()
	if workers, err := f.client.Workers(ctx); err != nil || workers[0].State != "revoked" {
		t.Errorf("got %+v, %v", workers, err)
	}
	f.enrol("w1")
	f.wantStatus("GET /v1/membership", first.token, "", 401)
}

func TestServersAccountRunsOnlyTheOwnersTasks(t *testing.T) {
	saved := here
	here = func() spec.ServerAccount { return spec.ServerAccount{Host: "here", UID: "1000"} }
	t.Cleanup(func() { here = saved })
	f, ctx := newFixture(t), t.Context()
	beside, alice := f.holdingWorkerOf("beside", wire.Machine{Host: "here", UID: "1000"}), f.newPerson("alice", client.RoleAdmin)
	job, err := alice.Submit(ctx, idle)
	if check(t, err); job.Obstacle == nil || !job.Obstacle.Lasting || !strings.Contains(job.Obstacle.Reason, "only the owner's tasks") {
		t.Errorf("the obstacle is %+v", job.Obstacle)
	}
	if why := f.wantStatus("GET /v1/jobs/1/why", alice.login.Token, "", 200); !strings.Contains(why, "only the owner's tasks") {
		t.Errorf("why: %s", why)
	}
	_, err = f.client.Submit(ctx, idle)
	check(t, err)
	<-beside.assigned
	<-f.holdingWorkerOf("other", wire.Machine{Host: "here", UID: "1001"}).assigned
	for task, err := range alice.Tasks(ctx, job.ID, client.TasksOptions{}) {
		if check(t, err); task.Worker != "other" {
			t.Errorf("alice's task is %+v", task)
		}
	}
}
