package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"sheaf/client"
	"sheaf/internal/cut"
	"sheaf/internal/spec"
)

// overhead allows for the requests and lists around a few files.
const overhead = 32 << 10

func TestSmallChangeInALargeFileSendsLittle(t *testing.T) {
	s := newFixture(t).submitter(false)
	data := noise(1, 40e6)
	s.write("db", data)
	if n := s.send("db")[0].Content.Segments; n < 30 || n > 50 {
		t.Errorf("40 MB make %d segments", n)
	}
	wantEqual(s.fixture, "the progress", s.last, client.Progress{Total: 40e6, Read: 40e6, Missing: 40e6, Sent: 40e6, Compressed: 40e6})
	s.send("db")
	s.wantWritten("a second upload", overhead)
	wantEqual(s.fixture, "its progress", s.last, client.Progress{Total: 40e6, Read: 40e6})

	data[20e6]++
	s.write("db", data)
	s.send("db")
	s.wantWritten("a changed byte", spec.MaxSegment)
	s.write("db", slices.Insert(data, 3e6, []byte("inserted")...))
	s.send("db")
	s.wantWritten("an insertion", spec.MaxSegment)
}

func TestFilesAtTheBoundsOfEachKind(t *testing.T) {
	s := newFixture(t).submitter(false)
	for i, size := range []int{0, 1, spec.Notable - 1, spec.Notable, spec.MaxSegment, spec.MaxSegment + 1} {
		s.write(fmt.Sprint("d/", i), noise(byte(i), size))
	}
	s.write("zeros", make([]byte, 3*spec.MaxSegment))
	s.write("empty", nil)
	files := s.send("d", "zeros", "empty")
	wantEqual(s.fixture, "the files", len(files), len(s.files))
	for _, f := range files {
		if (f.Content.Segments > 0) != (f.Size > spec.MaxSegment) || f.Linkable() != (f.Size >= spec.Notable) {
			t.Errorf("%+v is stored the wrong way", f)
		}
	}
	s.wantWritten("one segment of zeros and the rest", 3*spec.MaxSegment)
}

func TestSmallFilesTravelInPacks(t *testing.T) {
	s := newFixture(t).submitter(true)
	s.writeSmall("tree", 5000)
	seen := map[spec.Content]bool{}
	newPacks := func(inputs ...string) (n int) {
		for _, c := range spec.Contents(s.send(inputs...)) {
			if !seen[c] {
				seen[c], n = true, n+1
			}
		}
		return n
	}
	if n := newPacks("tree"); n < 12 || n > 30 {
		t.Errorf("20 MB make %d packs", n)
	}
	for i, name := range []string{"tree/2500", "tree/17", "tree/3new"} {
		s.write(name, noise(byte(i), 5000))
		if n := newPacks("tree"); n < 1 || n > 2 {
			t.Errorf("writing %s makes %d new packs", name, n)
		}
	}
	s.write("before", []byte("b"))
	s.write("after", []byte("a"))
	wantEqual(s.fixture, "the new packs beside two other inputs", newPacks("before", "tree", "after"), 2)
	s.wantWritten("the list of 5,000 files", 100<<10)
}

func TestTasksOwnFilesAreInSmallPacks(t *testing.T) {
	s := newFixture(t).submitter(false)
	const tasks = 300
	s.writeSmall("own", tasks)
	s.write("own/7", noise(1, 200<<10))
	s.write("group/a", noise(2, 9000))
	s.write("common/a", noise(3, spec.Notable))
	request := withInputs("common", "own/{n}", "group/{g}", "common/{g}")
	request.Sources = []client.Source{{Names: client.Texts("n"), Range: fmt.Sprint("1-", tasks)}, {Names: client.Texts("g"), Values: client.Texts("a")}}
	job, _ := s.submit(request)
	least, packs := int64(math.MaxInt64), map[spec.Content]bool{}
	for task := range int64(tasks) {
		files := s.wantStored(job.TaskInputs, task, s.files)
		if len(files) != 2 || files[0].Content.Size > max(cut.Small.Most, files[0].Size) {
			t.Fatalf("task %d has the files %+v", task, files)
		}
		least, packs[files[0].Content] = min(least, spec.OwnSize(files)), true
	}
	if len(packs) < 25 || len(packs) > 55 {
		t.Errorf("1.2 MB make %d packs", len(packs))
	}
	var total int64
	for _, data := range s.files {
		total += int64(len(data))
	}
	wantEqual(s.fixture, "the bytes sent", s.last.Sent, total)
	wantEqual(s.fixture, "the least own size", job.LeastOwn, least)
	wantEqual(s.fixture, "the bulk", job.Run.Bulk, spec.Bulk{Cache: spec.Notable, Disk: 2 * spec.Notable})

	s.write("own/20", noise(4, 3000))
	s.submit(request)
	if s.last.Sent > 2*cut.Small.Most {
		t.Errorf("one task's new file sends %d bytes", s.last.Sent)
	}
}

func TestCompressionIsUsedWhereItPays(t *testing.T) {
	var text []byte
	for i := 0; len(text) < 6e6; i++ {
		text = fmt.Appendf(text, "sample %d,control,%d\n", i, i%97)
	}
	for _, c := range []struct {
		what               string
		data               []byte
		remote, compressed bool
	}{{"text", text, true, true}, {"noise", noise(1, 6e6), true, false}, {"text on loopback", text, false, false}} {
		s := newFixture(t).submitter(c.remote)
		s.write("in", c.data)
		if s.send("in"); c.compressed {
			s.wantWritten(c.what, 2e6)
		}
		wantEqual(s.fixture, c.what+" is compressed", s.last.Compressed != s.last.Sent, c.compressed)
	}
}

// once has an action follow the first report of progress that meets a condition.
func (s *submitter) once(when func(client.Progress) bool, action func()) {
	s.watch = func(p client.Progress) {
		if when(p) {
			s.watch = nil
			action()
		}
	}
}

func halfway(p client.Progress) bool { return p.Sent > p.Total/2 }
func allRead(p client.Progress) bool { return p.Read == p.Total }

func TestInterruptedUploadSendsOnlyTheRest(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db", noise(1, 40e6))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.once(halfway, cancel)
	if _, err := s.try(ctx, withInputs("db")); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the upload cancelled", err)
	}
	s.send("db")
	s.wantWritten("the second try", 20e6+overhead)
}

func TestUploadOutlastsABrokenConnection(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db", noise(1, 40e6))
	s.breakAt.Store(20e6)
	s.send("db")
	s.wantWritten("the upload", 40e6+spec.MaxSegment)
	wantEqual(s.fixture, "the break has come", s.breakAt.Load(), 0)
}

func TestUploadOutlastsARestart(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db", noise(1, 40e6))
	s.once(halfway, func() {
		s.stop()
		s.once(func(p client.Progress) bool { return p.Waiting }, func() { s.start("") })
	})
	s.send("db")
	s.wantWritten("the upload", 55e6) // what was under way is lost
	wantEqual(s.fixture, "waiting at the end", s.last.Waiting, false)
}

func TestUploadMakesUpForARemovalOfWhatItSkipped(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db", noise(1, 6e6))
	s.put("old", "db")
	s.write("new", []byte("new"))
	s.once(func(p client.Progress) bool { return p.Missing > 0 }, func() { s.remove("old") })
	s.send("db", "new")
	wantEqual(s.fixture, "the bytes sent", s.last.Sent, 6e6+3)
}

func TestFileThatChangesIsNamed(t *testing.T) {
	for what, change := range map[string]func(s *submitter, name string){
		"grown":   func(s *submitter, name string) { s.write(name, append(s.files[name], 0)) },
		"cut":     func(s *submitter, name string) { s.write(name, nil) },
		"removed": func(s *submitter, name string) { check(t, os.Remove(s.path(name))) },
		"with its time put back": func(s *submitter, name string) {
			info, err := os.Stat(s.path(name))
			check(t, err)
			s.write(name, noise(9, len(s.files[name])))
			check(t, os.Chtimes(s.path(name), info.ModTime(), info.ModTime()))
		},
	} {
		t.Run(what, func(t *testing.T) {
			s := newFixture(t).submitter(false)
			for name, size := range map[string]int{"small": 100, "large": 5e6} {
				s.write(name, noise(1, size))
				s.once(allRead, func() { change(s, name) })
				_, err := s.try(t.Context(), withInputs(name))
				wantRefusal(t, err, client.CodeInvalid, name+" changed while it was being sent")
			}
		})
	}
}
