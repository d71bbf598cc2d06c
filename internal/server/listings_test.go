package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/wire"
)

func TestBadBoundsAreNamed(t *testing.T) {
	f := newFixture(t)
	f.submitRange("1-3", nil)
	for path, want := range map[string]string{
		"activity?seconds=0":          "seconds is 0, and must be at least 1",
		"activity?seconds=86401":      "must be at most 86400",
		"activity?seconds=1h":         "must be a whole number",
		"availability?zone=Atlantis":  "zone is",
		"jobs?max_unfinished=-1":      "max_unfinished is -1",
		"jobs/1/timeline?limit=10001": "must be at most 10000",
		"jobs/1/tasks?from=-1":        "from is -1",
		"jobs/1/tasks?limit=few":      "limit is",
		"jobs/1/logs?tail=-1":         "tail is -1",
		"jobs/1/failures?quick=yes":   "must be one of: true, false",
	} {
		if answer := f.wantStatus("GET /v1/"+path, f.owner, "", http.StatusBadRequest); !strings.Contains(answer, want) {
			t.Errorf("%s: got %s, want %q", path, answer, want)
		}
	}
}

func TestJobsThatRunAreListedFirst(t *testing.T) {
	f := newFixture(t)
	for range 4 {
		f.submitRange("1-1", func(s *client.JobSpec) { s.Hold = true })
	}
	_, err := f.client.Cancel(t.Context(), 1, "")
	check(t, err)
	f.submitRange("1-1", nil)
	f.holdingWorker("w1")
	for options, want := range map[client.JobsOptions][]int64{
		{MaxUnfinished: 1}: {5}, {MaxUnfinished: 3}: {2, 3, 5}, {MaxUnfinished: 2, Ended: 1}: {1, 2, 5}, {MaxUnfinished: 9}: {2, 3, 4, 5}, {Ended: -1}: {1, 2, 3, 4, 5},
	} {
		jobs, err := f.client.Jobs(t.Context(), options)
		check(t, err)
		var got []int64
		for _, job := range jobs {
			got = append(got, job.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v lists %v, want %v", options, got, want)
		}
	}
	if jobs, err := f.newPerson("bob", "").Jobs(t.Context(), client.JobsOptions{MaxUnfinished: 1}); err != nil || len(jobs) > 0 {
		t.Errorf("another user gets %v, %v", jobs, err)
	}
}

// listed describes each entry of a listing by its first index, the count of a run, its state and its error.
func (f *fixture) listed(job int64, options client.TasksOptions) (entries []string) {
	f.Helper()
	for task, err := range f.client.Tasks(f.Context(), job, options) {
		check(f, err)
		entries = append(entries, fmt.Sprint(task.Index, "×", task.Count, " ", task.State, " ", task.Error))
	}
	return entries
}

func TestPagesOfTasksAddUpToTheList(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(4)
	job := f.submitRange("100-9100:3", nil)
	_, err := f.client.Hold(t.Context(), job, "700-850,9001")
	check(t, err)
	w.finish(400, func(index int64) string { return map[bool]string{true: "no"}[index%50 == 0] })
	f.until("the results", func() bool {
		status, err := f.client.Job(t.Context(), job)
		check(t, err)
		return status.Tasks.Succeeded+status.Tasks.Failed == 400
	})
	for _, state := range []client.State{"", client.Waiting, client.Held, client.Running, client.Succeeded, client.Failed} {
		const limit = 3
		whole := f.listed(job, client.TasksOptions{State: state})
		if len(whole) < 2 {
			t.Fatalf("those that are %q are only %v", state, whole)
		}
		for i := 0; i < len(whole); i += 1 + len(whole)/20 {
			var from int64
			_, err := fmt.Sscanf(whole[i], "%d×", &from)
			check(t, err)
			from -= int64(i % 3) // an index between two tasks leads to the next
			if got, want := f.listed(job, client.TasksOptions{State: state, From: from, Limit: limit}), whole[i:min(i+limit, len(whole))]; !slices.Equal(got, want) {
				t.Errorf("those that are %q from %d are %v, want %v", state, from, got, want)
			}
		}
	}
	if failed := f.listed(job, client.TasksOptions{State: client.Failed, Limit: 2}); !slices.Equal(failed, []string{"100×0 failed exit code 1", "250×0 failed exit code 1"}) {
		t.Errorf("the first that failed are %v", failed)
	}
	if beyond := f.listed(job, client.TasksOptions{From: 1 << 62}); beyond != nil {
		t.Errorf("beyond the last are %v", beyond)
	}
}

func TestFailuresAreKeptUntilARetry(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const tasks = 6000 // a thousand more than a quick listing reads
	w := f.scriptedWorker(8)
	job := f.submitRange(fmt.Sprint("1-", tasks), nil)
	want := func(want string) func([]client.Failure, error) {
		return func(failures []client.Failure, err error) {
			t.Helper()
			check(t, err)
			got := ""
			for _, group := range failures {
				got += fmt.Sprintf("%d %s; ", group.Count, group.Stderr)
			}
			if got != want {
				t.Errorf("the failures are %q, want %q", got, want)
			}
		}
	}
	finish := func(attempts int, stderr func(int64) string) {
		w.finish(attempts, stderr)
		_, err := f.client.Wait(ctx, job)
		check(t, err)
	}
	finish(tasks, func(i int64) string {
		return fmt.Sprint(map[bool]string{true: "no file ", false: "diverges at "}[i%10 == 0], i)
	})
	want("4500 diverges at 1; 500 no file 10; ")(clientx.Of(f.client).FailuresSoFar(ctx, job))
	want("5400 diverges at 1; 600 no file 10; ")(clientx.Of(f.client).FailuresSoFar(ctx, job))
	want("9 diverges at 21; 1 no file 30; ")(f.client.Failures(ctx, job, "21-30"))

	_, err := f.client.Retry(ctx, job, client.RetryOptions{Tasks: "1,10"})
	check(t, err)
	finish(2, func(i int64) string { return map[int64]string{10: "disk full"}[i] })
	want("5399 diverges at 2; 599 no file 20; 1 disk full; ")(f.client.Failures(ctx, job, ""))
}

func TestTailOfLogs(t *testing.T) {
	f := newFixture(t)
	w, err := f.startWorker(t.TempDir(), f.join)
	check(t, err)
	defer func() { check(t, w.Close()) }()
	gate := filepath.Join(t.TempDir(), "gate")
	job := f.submitRange("1-1", func(s *client.JobSpec) {
		s.Command = client.Texts("sh", "-c", fmt.Sprintf(`head -c %d /dev/zero; echo last; echo short >&2; until [ -e %s ]; do sleep 0.02; done`, 100*wire.MaxInline, gate))
	})
	tail := func(stream client.Stream, bytes int64) string {
		logs, err := f.client.Logs(t.Context(), job, client.LogsOptions{Stream: stream, Tail: bytes})
		check(t, err)
		text, err := io.ReadAll(logs)
		check(t, errors.Join(err, logs.Close()))
		return string(text)
	}
	wantTails := func(when string) {
		const long = 2<<20 + 1 // which takes several answers
		if got := tail(client.Stdout, 6) + tail(client.Stderr, 3) + tail(client.Stderr, 99); got != "\x00last\nrt\nshort\n" {
			t.Errorf("%s, the tails are %q", when, got)
		}
		if got, whole := tail(client.Stdout, long), tail(client.Stdout, 0); len(got) != long || len(whole) != 100*wire.MaxInline+5 || !strings.HasSuffix(whole, got) {
			t.Errorf("%s, a long tail has %d bytes, and the whole %d", when, len(got), len(whole))
		}
	}
	f.until("the output", func() bool { return tail(client.Stderr, 1) != "" && tail(client.Stdout, 1) == "\n" })
	wantTails("while it runs")
	check(t, os.WriteFile(gate, nil, 0o600))
	_, err = f.client.Wait(t.Context(), job)
	check(t, err)
	wantTails("once it has ended")
}

func TestTaskThatItsExitCodeHeldShowsItsLog(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(1)
	job := f.submitRange("1-1", func(s *client.JobSpec) { s.HoldOn = []int{3} })
	end := func(outcome wire.Outcome, code int, log string, state client.State) {
		w.report(wire.Report{Results: []wire.Result{{Attempt: w.next().Attempt, Outcome: outcome, ExitCode: code, Stdout: wire.Log{Data: []byte(log)}}}})
		f.until("the result", func() bool {
			status, err := f.client.Job(t.Context(), job)
			check(t, err)
			return status.State == state
		})
		f.wantLogs(job, "", log)
	}
	end(wire.Failed, 3, "why\n", client.Held)
	_, err := f.client.Release(t.Context(), job, "")
	check(t, err)
	end(wire.Succeeded, 0, "done\n", client.Succeeded)
}

func TestTheCommonestFailureIsFoundBehindManyRareOnes(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(8)
	job := f.submitRange("1-300", nil)
	w.finish(300, func(i int64) string { return strings.Repeat("x", int(min(i, 200))) })
	_, err := f.client.Wait(t.Context(), job)
	check(t, err)
	failures, err := f.client.Failures(t.Context(), job, "")
	if check(t, err); len(failures) != 100 || failures[0].Count != 101 {
		t.Errorf("there are %d groups, and the first has %d", len(failures), failures[0].Count)
	}
}

func TestSlowReaderGetsTheLogOfATaskThatEndsMeanwhile(t *testing.T) {
	f := newFixture(t)
	w, err := f.startWorker(t.TempDir(), f.join)
	check(t, err)
	defer func() { check(t, w.Close()) }()
	const size = 40 << 20 // more than the connection holds
	gate := filepath.Join(t.TempDir(), "gate")
	job := f.submitRange("1-2", func(s *client.JobSpec) {
		s.Replicate, s.MaxRunning = "off", 1
		s.Command = client.Texts("sh", "-c", fmt.Sprintf(`[ $0 = 2 ] || exec head -c %d /dev/zero; echo two; until [ -e %s ]; do sleep 0.02; done`, size, gate), "{}")
	})
	open := func(tasks string) io.ReadCloser {
		logs, err := f.client.Logs(t.Context(), job, client.LogsOptions{Tasks: tasks})
		check(t, err)
		return logs
	}
	read := func(logs io.ReadCloser) string {
		text, err := io.ReadAll(logs)
		check(t, errors.Join(err, logs.Close()))
		return string(text)
	}
	f.until("the second task", func() bool { return read(open("2")) != "" })
	logs := open("")
	check(t, os.WriteFile(gate, nil, 0o600))
	_, err = f.client.Wait(t.Context(), job)
	check(t, err)
	f.run("1-1", "true") // by when the worker has let go of it
	if text := read(logs); len(text) != size+4 || !strings.HasSuffix(text, "two\n") {
		t.Errorf("the logs have %d bytes", len(text))
	}
}
