package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/server/grid"
	"sheaf/internal/trust"
)

func (f *fixture) wantAttempts(when string, want int64) {
	f.Helper()
	rows, err := f.client.Usage(f.Context(), client.UsageOptions{})
	var total client.Usage
	for _, row := range rows {
		total.Add(row)
	}
	if err != nil || total.Attempts != want || total.Succeeded != want {
		f.Errorf("%s, the usage is %+v (%v), want %d attempts", when, total, err, want)
	}
}

func TestUsageIsCountedOnceAndOutlivesJobs(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	f.run("1-5", "echo", "{}")
	f.checkpoint()
	f.run("1-3", "echo", "{}")
	f.stop()
	f.start("")
	f.wantAttempts("after a replay", 8)

	later := time.Now().Add(2 * grid.DefaultKeep)
	check(t, f.grid().Collect(t.Context(), later, later))
	check(t, f.grid().ExpireUsage(later.Add(-clientx.UsageRetention)))
	f.stop()
	check(t, os.Remove(filepath.Join(f.dir, "history.db")))
	f.start("")
	f.wantAttempts("with the jobs forgotten", 8)

	check(t, f.grid().ExpireUsage(time.Now()))
	f.stop()
	f.start("")
	f.wantAttempts("after the retention", 0)
}

func TestRepairGivesUpDamagedUsage(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	f.run("1-5", "echo", "{}")
	f.checkpoint()
	f.run("1-3", "echo", "{}")
	g := f.grid()
	f.stop()
	check(t, g.Blobs.Remove(g.Ledger.Blobs()[0]))
	check(t, Repair(t.Context(), f.dir, quiet))
	f.start("")
	f.wantAttempts("after the repair", 3)
	f.wantLogs(1, "5", "5\n")
}

func TestBadUsageRequestsAreNamed(t *testing.T) {
	f := newFixture(t)
	for query, want := range map[string]string{
		"?by=colour": "choose from", "?by=day,month": "choose one", "?zone=Mars": "Europe/Helsinki", "/attempts?job=x": "whole number",
		"?since=monday": "such as", "?since=2026-02-01T00:00:00Z&until=2026-01-01T00:00:00Z": "before until",
	} {
		if status, answer := f.request("GET /v1/usage"+query, f.owner, "", ""); status != 400 || !strings.Contains(answer, want) {
			t.Errorf("%s: got %d %s, want %q", query, status, answer, want)
		}
	}
}

func TestUsersSeeOnlyTheirOwnUsage(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	f.run("1-5", "echo", "{}")

	owner := f.client
	defer owner.Close()
	f.client = f.newPerson("ann", "").Client
	f.run("1-2", "echo", "{}")
	f.wantAttempts("for a user", 2)
	for attempt, err := range f.client.Attempts(t.Context(), client.UsageFilter{Job: 1}) {
		t.Errorf("a user sees %+v (%v)", attempt, err)
	}
	_, err := f.client.Usage(t.Context(), client.UsageOptions{UsageFilter: client.UsageFilter{User: trust.Owner}})
	wantRefusal(t, err, client.CodeForbidden, "only your own")

	rows, err := owner.Usage(t.Context(), client.UsageOptions{By: []client.Grouping{client.ByUser}})
	if err != nil || len(rows) != 2 || rows[0].User != "ann" || rows[1].Attempts != 5 {
		t.Errorf("the owner sees %+v (%v)", rows, err)
	}
}
