package server

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/cut"
	"sheaf/internal/server/grid"
)

func (f *fixture) grid() *grid.Grid {
	g, err := f.server.Grid()
	check(f, err)
	return g
}

func (f *fixture) checkpoint() {
	g := f.grid()
	check(f, g.Read(func() error { return g.WriteCheckpoint(f.Context()) }))
}

// submitInput submits a task for each of some contents, which is its only input, and
// returns the job with the contents' blobs. They are padded, so that each has a pack to itself.
func (f *fixture) submitInput(require []string, contents ...string) (job int64, blobs []string) {
	f.Helper()
	dir := f.TempDir()
	for i, content := range contents {
		content += strings.Repeat(" ", int(cut.Small.Mean))
		check(f, os.WriteFile(filepath.Join(dir, fmt.Sprint(i+1)), []byte(content), 0o600))
		blobs = append(blobs, nameOf(content))
	}
	submitted, err := f.client.Submit(f.Context(), client.JobSpec{
		Command: client.Texts("true"), Dir: client.Text(dir), Inputs: client.Texts("{}"), Require: require,
		Sources: []client.Source{{Range: fmt.Sprint("1-", len(contents))}},
	})
	check(f, err)
	return submitted.ID, blobs
}

func (f *fixture) wantBlobs(there bool, ids ...string) {
	f.Helper()
	for i, id := range ids {
		if _, err := f.grid().Blobs.Stat(id); errors.Is(err, fs.ErrNotExist) == there {
			f.Errorf("blob %d of %d: got %v, want it there: %v", i+1, len(ids), err, there)
		}
	}
}

func TestForgettingLeavesTheRestOfTheHistoryAcrossCheckpoints(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	// A segment of a forgotten job, one that is mixed, one that stays, and the journal.
	for i, numbers := range []string{"7770001-7770002", "1-2", "7770003-7770004", "3-4", "7770005-7770006", "5-6", "7770007-7770008"} {
		if f.run(numbers, "echo", "{}"); i == 0 || i == 2 || i == 3 {
			f.checkpoint()
		}
	}
	gone := []int64{5, 1, 7, 3}
	for _, job := range gone {
		_, err := f.client.Forget(t.Context(), job)
		check(t, err)
	}
	for id := range f.grid().Blobs.All() {
		if data, err := f.grid().Blobs.Read(id); err != nil || bytes.Contains(data, []byte("777000")) {
			t.Errorf("the blob %s keeps a forgotten log (%v)", id, err)
		}
	}
	for _, then := range []string{"restart", "rebuild", "end"} {
		for job, logs := range map[int64]string{2: "1\n2\n", 4: "3\n4\n", 6: "5\n6\n"} {
			f.wantLogs(job, "", logs)
		}
		for _, job := range gone {
			_, err := f.client.Job(t.Context(), job)
			wantRefusal(t, err, client.CodeNotFound, "job")
		}
		if jobs, err := f.grid().History.Jobs(); err != nil || !slices.Equal(jobs, []int64{2, 4, 6}) {
			t.Errorf("before the %s, the index has the jobs %v (%v)", then, jobs, err)
		}
		if f.stop(); then == "rebuild" {
			check(t, os.Remove(filepath.Join(f.dir, "history.db")))
		}
		f.start("")
	}
	f.fakeWorker("w2", 4, 0)
	if job := f.run("8-9", "echo", "{}"); job.ID != 8 {
		t.Errorf("the next job has the id %d", job.ID)
	}
	f.wantLogs(8, "", "8\n9\n")
}

func TestCollectionForgetsOnlyJobsThatEndedLongAgo(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	_, waiting := f.submitInput([]string{`os == "none"`}, "waiting")
	old, olds := f.submitInput(nil, "old", "shared")
	_, err := f.client.Wait(t.Context(), old)
	check(t, err)
	recent, recents := f.submitInput(nil, "recent", "shared")
	job, err := f.client.Wait(t.Context(), recent)
	check(t, err)

	check(t, f.grid().Collect(t.Context(), job.Ended, time.Time{}))
	_, err = f.client.Job(t.Context(), old)
	wantRefusal(t, err, client.CodeNotFound, "job")
	f.wantBlobs(false, olds[0])
	f.wantBlobs(true, recents...)
	f.wantLogs(recent, "", "1\n2\n")

	later := time.Now().Add(2 * grid.DefaultKeep)
	check(t, f.grid().Collect(t.Context(), later, later))
	f.wantBlobs(false, recents...)
	f.wantBlobs(true, waiting...)
}

func TestCollectionRemovesOnlyOldOrphans(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 4, 0)
	job, inputs := f.submitInput(nil, "input")
	_, err := f.client.Wait(t.Context(), job)
	check(t, err)
	f.checkpoint()
	g := f.grid()
	old, err := g.Blobs.PutBytes([]byte("old"))
	check(t, err)
	claimed, err := g.Blobs.PutBytes([]byte("about to be named"))
	check(t, err)
	for id := range g.Blobs.All() {
		check(t, g.Blobs.Touch(id, time.Now().Add(-2*grid.OrphanLife)))
	}
	fresh, err := g.Blobs.PutBytes([]byte("fresh"))
	check(t, err)
	f.request("POST /v1/blobs/missing", f.owner, "", `["`+claimed+`"]`)

	check(t, g.Collect(t.Context(), time.Time{}, time.Now().Add(-grid.OrphanLife)))
	f.wantBlobs(false, old)
	f.wantBlobs(true, fresh, claimed, inputs[0])
	// That needs the checkpoint and the segment, which are as old as the orphan.
	f.stop()
	check(t, os.Remove(filepath.Join(f.dir, "history.db")))
	f.start("")
	f.wantLogs(job, "", "1\n")
}
