package history

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, path string) *Index {
	t.Helper()
	x, err := Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, x.Close()) })
	return x
}

// attempts are those of job 1, whose tasks are tried in turn.
func attempts(n, tasks, output int) []core.Record {
	records := make([]core.Record, n)
	for i := range records {
		r := &records[i]
		r.Seq, r.Job, r.Task, r.Result.Stdout.Data = uint64(i+1), 1, uint32(i%tasks), make([]byte, output)
	}
	return records
}

func wantAll(t *testing.T, x *Index, want []core.Record) (pages int) {
	t.Helper()
	var got []core.Record
	for after := uint64(0); ; pages++ {
		page, err := x.After(1, after, x.Last())
		if check(t, err); len(page) == 0 {
			break
		}
		got, after = append(got, page...), page[len(page)-1].Seq
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %d records, which are not the %d that were added", len(got), len(want))
	}
	return pages
}

func TestPagesAreBoundedAndMissNothing(t *testing.T) {
	for _, records := range [][]core.Record{attempts(PageRecords+7, 5, 1), attempts(pageBytes/wire.MaxInline+7, 5, wire.MaxInline)} {
		x := opened(t, filepath.Join(t.TempDir(), "odd ?#%20 name.db"))
		x.Add(records[:10])
		x.Add(records)
		if pages := wantAll(t, x, records); pages != 2 {
			t.Errorf("%d records took %d pages", len(records), pages)
		}
	}
}

func TestLatestIsEachTasksNewestAttempt(t *testing.T) {
	x, records := opened(t, filepath.Join(t.TempDir(), "db")), attempts(12, 4, 1)
	x.Add(records)
	got, err := x.Latest(1, 1, 2, 10, PageRecords)
	if check(t, err); !reflect.DeepEqual(got, []core.Record{records[9], records[6]}) {
		t.Errorf("got %+v", got)
	}
	if got, err := x.Latest(2, 0, 3, 12, PageRecords); err != nil || len(got) > 0 {
		t.Errorf("another job has %+v, %v", got, err)
	}
}

func TestTruncatedNumbersCanBeUsedAgain(t *testing.T) {
	x, other := opened(t, filepath.Join(t.TempDir(), "db")), attempts(5, 5, 2)
	x.Add(attempts(9, 9, 1))
	check(t, x.Truncate(t.Context(), 3))
	x.Add(other)
	wantAll(t, x, append(attempts(3, 9, 1), other[3:]...))
}

func TestIndexIsBuiltFromSegments(t *testing.T) {
	dir, records := t.TempDir(), attempts(100, 7, 3)
	store, err := blob.Open(dir)
	check(t, err)
	segments := make([]Segment, 2)
	for i := range segments {
		segments[i], err = WriteSegment(store, records[50*i:][:50])
		check(t, err)
	}
	for _, has := range []int{0, 70, 100} {
		path := filepath.Join(t.TempDir(), "db")
		check(t, os.WriteFile(path, []byte("not a database"), 0o600))
		x := opened(t, path)
		x.Add(records[:has])
		check(t, x.Restore(store, segments))
		wantAll(t, x, records)
	}
	check(t, os.WriteFile(filepath.Join(dir, segments[1].Blob), nil, 0o600))
	if err := opened(t, filepath.Join(dir, "db")).Restore(store, segments); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("from a damaged segment: got %v", err)
	}
}

func TestLatestOfPassesOverOtherTasks(t *testing.T) {
	x := opened(t, filepath.Join(t.TempDir(), "history.db"))
	var records []core.Record
	for i := range 20 {
		records = append(records, core.Record{Seq: uint64(i + 1), Job: 1, Task: uint32(i % 10), Verdict: core.Again})
	}
	x.Add(records)
	got, err := x.LatestOf(1, []uint32{2, 7, 50}, 15)
	if check(t, err); len(got) != 2 || got[0].Seq != 13 || got[1].Seq != 8 {
		t.Errorf("got %+v", got)
	}
}

func TestSpansCountABatchOnce(t *testing.T) {
	x := opened(t, filepath.Join(t.TempDir(), "history.db"))
	var records []core.Record
	const attempts = 2*PageRecords + 20
	for attempt := range attempts {
		r := core.Record{Job: 1, Task: uint32(attempt), Verdict: core.Moot}
		if attempt < 10 || attempt >= attempts-2 {
			r.Batch, r.Course.Tasks = 5, 5
		}
		for range max(r.Batch, 1) {
			r.Seq = uint64(len(records) + 1)
			records, r.Course = append(records, r), core.Course{}
		}
	}
	x.Add(records)
	for _, most := range []int{1, 3, attempts + 1} {
		spans, err := x.Spans(1, x.Last(), most)
		if check(t, err); len(spans) != min(most, attempts) || spans[0].Tasks != 5 {
			t.Fatalf("the last %d are %d, and begin with %+v", most, len(spans), spans[0])
		}
		for i, s := range spans {
			if int(s.Task) != attempts-1-i {
				t.Fatalf("span %d is %+v", i, s)
			}
		}
	}
}
