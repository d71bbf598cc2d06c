package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// application is a request to join under a new key.
func (f *fixture) application(name string) string {
	key, err := nkeys.CreateUser()
	check(f, err)
	a, err := trust.NewApplication(name, key, f.parse(f.join).Pin, wire.Protocol)
	check(f, err)
	body, err := json.Marshal(a)
	check(f, err)
	return string(body)
}

func TestAPilotsTokenAdmitsOneWorkerOnce(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	token, err := clientx.Of(f.client).AddPilot(ctx, clientx.PilotSpec{Name: "p1"})
	check(t, err)
	first := f.application("p1")
	f.wantStatus("POST /v1/workers", token.Token, f.application("other"), 403)
	f.wantStatus("POST /v1/workers", token.Token, first, 200)
	f.wantStatus("POST /v1/workers", token.Token, first, 200) // its answer may have been lost
	f.wantStatus("POST /v1/workers", token.Token, f.application("p1"), 403)
	_, err = f.client.RevokeWorker(ctx, "p1")
	check(t, err)
	f.wantStatus("POST /v1/workers", token.Token, f.application("p1"), 403)
	_, err = clientx.Of(f.client).AddPilot(ctx, clientx.PilotSpec{Name: "p1"})
	wantRefusal(t, err, client.CodeConflict, "has joined")
	check(t, clientx.Of(f.client).RemovePilot(ctx, "p1"))
	f.wantStatus("POST /v1/workers", token.Token, f.application("p1"), 401)

	f.enrol("w1")
	wantRefusal(t, clientx.Of(f.client).RemovePilot(ctx, "w1"), client.CodeConflict, "is no pilot")
}

func TestRemovedPilotsLeaveNothing(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	job, err := f.client.Submit(ctx, client.JobSpec{Command: client.Texts("true"), Sandbox: true, OnLost: "wait"})
	check(t, err)
	size := func() (grants, members, places int) {
		g, err := f.server.Grid()
		check(t, err)
		check(t, g.Read(func() error {
			grants, members, places = len(g.Registry.Grants), len(g.Registry.Members), len(g.Core.State().Workers)
			return nil
		}))
		return grants, members, places
	}
	before, _, _ := size()
	for i := range 4 {
		name := fmt.Sprint("p", i)
		token, err := clientx.Of(f.client).AddPilot(ctx, clientx.PilotSpec{Name: name})
		check(t, err)
		f.join = token.Token
		<-f.holdingWorkerOf(name, wire.Machine{Ephemeral: true}).assigned // which the last one's removal has freed
		check(t, clientx.Of(f.client).RemovePilot(ctx, name))
	}
	for _, between := range []func(){func() {}, f.restart, func() { f.checkpoint(); f.restart() }} {
		between()
		if grants, members, places := size(); grants != before || members != 0 || places != 1 {
			t.Errorf("%d more grants, %d members and %d places in the core are left", grants-before, members, places)
		}
	}
	d, err := clientx.Of(f.client).Demand(ctx, clientx.Prospect{Worker: clientx.ProspectiveWorker{Slots: 2}, Most: 1})
	if err != nil || d.Tasks != 1 || d.Workers != 1 {
		t.Errorf("the demand of job %d is %+v, %v", job.ID, d, err)
	}
	_, err = clientx.Of(f.client).Demand(ctx, clientx.Prospect{Most: 1})
	wantRefusal(t, err, client.CodeInvalid, "slots")
}

func TestNobodyIsToldToStartAWorkerWhilePilotsDo(t *testing.T) {
	f := newFixture(t)
	f.submitRange("1-1", nil)
	for _, want := range []string{"sheaf worker start", "sheaf pilot status"} {
		for _, line := range []string{"GET /v1/jobs/1", "GET /v1/jobs/1/why"} {
			if answer := f.wantStatus(line, f.owner, "", 200); !strings.Contains(answer, want) || strings.Count(answer, "`sheaf ") != 1 {
				t.Errorf("%s says %s, want only %q", line, answer, want)
			}
		}
		f.wantStatus("POST /v1/demand", f.owner, `{"worker": {"slots": 1}, "most": 1}`, 200)
	}
}
