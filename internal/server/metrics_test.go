package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"sheaf/client"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
	"sheaf/policy"
)

func (f *fixture) wantMetrics(token string, lines ...string) string {
	f.Helper()
	text := f.wantStatus("GET /metrics", token, "", http.StatusOK)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			name, _, _ := strings.Cut(line, " ")
			_, rest, _ := strings.Cut(text, "\n"+name+" ")
			got, _, _ := strings.Cut(rest, "\n")
			f.Errorf("the metrics have %q for %s", got, line)
		}
	}
	return text
}

func TestMetricsCountTheGridAndHoldNobodysText(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const secret = "secret"
	viewer, user := f.newPerson("eye", client.RoleViewer).login.Token, f.newPerson(secret, "")
	f.wantMetrics(viewer, `sheaf_jobs{state="failed"} 0`, `sheaf_tasks{state="held"} 0`, `sheaf_workers{state="ready"} 0`, "sheaf_servers 1", "sheaf_servers_lost 0")

	f.fakeWorker(secret+"-1", 4, 0)
	f.run("1-5", "echo", secret, "{}")
	_, err := f.client.DrainWorker(ctx, secret+"-1", client.DrainOptions{})
	check(t, err)
	for _, spec := range []client.JobSpec{{Sources: []client.Source{{Range: "1-3"}}}, {Sources: []client.Source{{Range: "1-7"}}, Hold: true}} {
		spec.Name, spec.Command, spec.Sandbox = secret, client.Texts("echo", "{}"), true
		_, err := user.Submit(ctx, spec)
		check(t, err)
	}
	_, err = user.Cancel(ctx, 3, "1")
	check(t, err)
	f.holdingWorker(secret + "-2")
	f.enrol(secret + "-3")
	f.wantStatus("GET /metrics", user.login.Token, "", http.StatusForbidden)
	f.wantStatus("GET /v1/jobs/"+secret, viewer, "", http.StatusNotFound)
	f.wantStatus(secret+" /"+secret, "", "", http.StatusNotFound)

	text := f.wantMetrics(viewer,
		`sheaf_jobs{state="succeeded"} 1`, `sheaf_jobs{state="running"} 1`, `sheaf_jobs{state="held"} 1`,
		`sheaf_tasks{state="succeeded"} 5`, `sheaf_tasks{state="running"} 1`, `sheaf_tasks{state="waiting"} 2`,
		`sheaf_tasks{state="held"} 6`, `sheaf_tasks{state="cancelled"} 1`,
		`sheaf_workers{state="ready"} 1`, `sheaf_workers{state="draining"} 1`, `sheaf_workers{state="lost"} 1`,
		`sheaf_worker_slots{state="draining"} 4`, `sheaf_worker_slots_used{state="draining"} 0`, `sheaf_worker_slots_used{state="ready"} 1`,
		`sheaf_queue_slots{queue="default"} 5`, `sheaf_queue_slots_used{queue="default"} 1`, `sheaf_queue_tasks_waiting{queue="default"} 2`,
		`sheaf_http_requests_total{code="200",route="POST /v1/jobs"} 3`, `sheaf_http_requests_total{code="403",route="GET /metrics"} 1`,
		`sheaf_http_requests_total{code="404",route="GET /v1/jobs/{job}"} 1`, `sheaf_http_requests_total{code="404",route="other"} 1`,
		`sheaf_attempts_total{outcome="succeeded"} 5`, `sheaf_attempts_total{outcome="lost"} 0`, "sheaf_tasks_succeeded_total 5",
		"# TYPE sheaf_disk_free_bytes gauge", "# TYPE sheaf_leader_start_time_seconds gauge", "# TYPE go_goroutines gauge", "# TYPE process_cpu_seconds_total counter",
	)
	for _, name := range []string{"sheaf_round_duration_seconds_count", "sheaf_journal_write_duration_seconds_count"} {
		if !strings.Contains(text, name) || strings.Contains(text, name+" 0\n") {
			t.Errorf("%s has counted nothing", name)
		}
	}
	if strings.Contains(text, secret) {
		t.Errorf("the metrics hold a user's text:\n%s", text)
	}
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	if err != nil || len(problems) > 0 {
		t.Errorf("the linter says %v, %v", problems, err)
	}
}

// BenchmarkScrape times all that a scrape does under the grid's lock.
func BenchmarkScrape(b *testing.B) {
	const workers, jobs = 5000, 10_000
	f := newFixture(b)
	specs := make([]client.JobSpec, 500)
	for i := range specs {
		specs[i] = client.JobSpec{Name: fmt.Sprint("j", i), Command: client.Texts("true"), Sandbox: true, Hold: true, Sources: []client.Source{{Range: "1-100"}}}
	}
	for range jobs / len(specs) {
		_, err := f.client.SubmitWorkflow(b.Context(), specs)
		check(b, err)
	}
	g, err := f.server.Grid()
	check(b, err)
	check(b, g.Do(func() (err error) {
		for i := 0; i < workers && err == nil; i++ {
			name := fmt.Sprint("w", i)
			err = g.Identify(trust.Fact{Joined: &trust.Member{Name: name, Key: name, Standing: trust.Approved}})
			g.Core.Report(name, &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: 8}}}})
		}
		return err
	}))
	f.wantMetrics(f.owner, fmt.Sprint(`sheaf_workers{state="ready"} `, workers), fmt.Sprint(`sheaf_jobs{state="held"} `, jobs))
	for b.Loop() {
		_, err := g.Measure(1, 0)
		check(b, err)
	}
}
