//go:build unix

package server

import (
	"errors"
	"io"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/bus"
	"sheaf/internal/wire"
	"sheaf/internal/worker"
)

func (f *fixture) startWorker(dir, join string) (*worker.Worker, error) {
	w, err := worker.Start(f.Context(), worker.Config{Dir: dir, Name: "w1", Join: join, Slots: 2, GPUs: new(0), Log: quiet})
	if err == nil {
		err = w.Ready(f.Context())
	}
	return w, err
}

func TestWorkerOutlivesARestart(t *testing.T) {
	f := newFixture(t)
	w, err := f.startWorker(t.TempDir(), f.join)
	check(t, err)
	defer func() { check(t, w.Close()) }()
	before := f.run("1-3", "sh", "-c", "echo {}; test {} != 2")
	f.stop()
	f.start("")
	after := f.run("4-5", "echo", "{}")
	if want := (client.Counts{Total: 3, Succeeded: 2, Failed: 1}); before.Tasks != want || after.State != client.Succeeded {
		t.Errorf("got %+v, and then %+v", before.Tasks, after.Tasks)
	}
	f.wantLogs(before.ID, "", "1\n2\n3\n")
	f.wantLogs(after.ID, "", "4\n5\n")
}

func TestNameStaysBoundToItsFirstKey(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	for _, join := range []string{f.join, ""} {
		w, err := f.startWorker(dir, join)
		check(t, err)
		check(t, w.Close())
		f.stop()
		f.start("")
		_, err = f.startWorker(t.TempDir(), f.join)
		wantRefusal(t, err, client.CodeConflict, "another worker has joined")
	}
	key, _ := f.enrol("w2")
	for _, name := range []string{"w1", "unknown", "server journal"} {
		// The connection may close before the refusal is read, and a worker then dials again.
		err := io.EOF
		for try := 0; try < 20 && err != nil && !errors.Is(err, bus.ErrRefused); try++ {
			_, err = bus.Connect(t.Context(), f.dialBus(), name, key, func(*wire.Down) {})
		}
		if !errors.Is(err, bus.ErrRefused) {
			t.Errorf("w2's key under the name %q: got %v", name, err)
		}
	}
}

func TestWorkerWithAWrongClock(t *testing.T) {
	const month = 30 * 24 * time.Hour
	for _, skew := range []time.Duration{2 * time.Hour, -2 * time.Hour, month, -month} {
		f := newFixture(t)
		f.fakeWorker("w1", 2, skew)
		job := f.run("1-4", "echo", "{}")
		if job.Tasks.Succeeded != 4 || job.Started.Before(job.Submitted) || job.Ended.Before(job.Started) || time.Since(job.Ended).Abs() > time.Hour {
			t.Errorf("%v: the job is %+v", skew, job)
		}
		for task, err := range f.client.Tasks(t.Context(), job.ID, client.TasksOptions{}) {
			if check(t, err); task.Duration < 0 || task.Started.Before(job.Submitted) || task.Ended.After(job.Ended) {
				t.Errorf("%v: a task is %+v", skew, task)
			}
		}
		workers, err := f.client.Workers(t.Context())
		if check(t, err); len(workers) != 1 || workers[0].Skew.Duration().Round(time.Hour) != skew {
			t.Errorf("%v: the workers are %+v", skew, workers)
		}
	}
}
