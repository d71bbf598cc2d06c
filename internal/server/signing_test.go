//go:build unix

package server

import (
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/spec"
)

func TestWorkerRunsOnlyWhatWasSigned(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	bare, err := f.client.CreateToken(ctx, client.TokenSpec{Kind: "owner"})
	check(t, err)
	g, err := f.server.Grid()
	check(t, err)
	changes := map[string]func(*spec.Job){
		"":            func(*spec.Job) {},
		"command":     func(j *spec.Job) { j.Run.Command[0] = spec.Literal("true") },
		"environment": func(j *spec.Job) { j.Run.Env = nil },
		"script":      func(j *spec.Job) { j.Run.Script = "true" },
		"stdout":      func(j *spec.Job) { j.Run.Streams[0] = spec.Literal("elsewhere") },
		"user":        func(j *spec.Job) { j.Run.Signature.User = "alice" },
		"items":       func(j *spec.Job) { j.Sources = spec.Sources{{Values: []string{"1; id"}}} },
		"signature":   func(j *spec.Job) { j.Run.Signature = nil },
	}
	changed := map[int64]string{}
	for what, change := range changes {
		for _, c := range []*client.Client{f.client, f.connect(bare.Token)} {
			job, err := c.Submit(ctx, client.JobSpec{Command: client.Texts("echo", "{}"), Env: client.Texts("A=b"), Sandbox: true, Sources: []client.Source{{Range: "1"}}})
			if check(t, err); (job.SignedBy == "server") == (c == f.client) {
				t.Errorf("job %d is signed by %s", job.ID, job.SignedBy)
			}
			changed[job.ID] = what
			check(t, g.Read(func() error { change(g.Core.Spec(job.ID)); return nil }))
		}
	}
	w, err := f.startWorker(t.TempDir(), f.join)
	check(t, err)
	defer func() { check(t, w.Close()) }()
	for id, what := range changed {
		_, err := f.client.Wait(ctx, id)
		check(t, err)
		for task, err := range f.client.Tasks(ctx, id, client.TasksOptions{}) {
			if check(t, err); strings.Contains(task.Error, "the worker refuses the job") != (what != "") || (task.State == client.Succeeded) != (what == "") {
				t.Errorf("with the %q changed: %+v", what, task)
			}
		}
	}
	f.wantStatus("POST /v1/jobs", f.owner, `{"command": ["true"], "sandbox": true, "signature": "AAAA"}`, 400)
}
