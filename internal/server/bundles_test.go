package server

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/server/grid"
	"sheaf/internal/spec"
)

func (s *submitter) tryPut(name string, paths ...string) (*client.Bundle, error) {
	b := client.BundleSpec{Name: name, Progress: s.follow}
	for _, path := range paths {
		b.Paths = append(b.Paths, client.Text(s.path(path)))
	}
	return s.client.PutBundle(s.Context(), b)
}

func (s *submitter) put(name string, paths ...string) *client.Bundle {
	s.Helper()
	bundle, err := s.tryPut(name, paths...)
	check(s, err)
	return bundle
}

func (s *submitter) remove(name string) int64 {
	s.Helper()
	removed, err := s.client.RemoveBundle(s.Context(), name)
	check(s, err)
	return removed.Freed
}

func (f *fixture) forget(job int64) {
	_, err := f.client.Cancel(f.Context(), job, "")
	check(f, err)
	_, err = f.client.Forget(f.Context(), job)
	check(f, err)
}

func withBundles(names ...string) client.JobSpec { return client.JobSpec{Bundles: names} }

// wantBundle checks that a new job gets exactly some files from a bundle.
func (s *submitter) wantBundle(name string, want map[string][]byte) {
	s.Helper()
	job, id := s.submit(withBundles(name))
	wantEqual(s.fixture, "the files of "+name, len(s.wantStored(job.Run.Bundles[0].List, 0, want)), len(want))
	s.forget(id)
}

func TestBundleTakesADirectorysContentsOrElseBaseNames(t *testing.T) {
	s := newFixture(t).submitter(false)
	a, b := []byte("a"), []byte("b")
	s.write("deep/dir/sub/a", a)
	s.write(`odd/b\*`, b)
	check(t, os.Symlink(s.path("deep/dir"), s.path("link")))
	s.put("x", "deep/dir")
	s.wantBundle("x", map[string][]byte{"x/sub/a": a})
	s.put("x", `odd/b\*`)
	s.wantBundle("x", map[string][]byte{`x/b\*`: b})
	s.put("x", "deep/dir", `odd/b\*`, "link")
	s.wantBundle("x", map[string][]byte{"x/dir/sub/a": a, `x/b\*`: b, "x/link/sub/a": a})
}

func TestBundlesOutlastRestartsAndCheckpoints(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db/large", noise(1, 6e6))
	s.write("db/small", []byte("small"))
	s.write("other", []byte("other"))
	for _, checkpoint := range []bool{false, true, false} {
		s.put("db", "other")
		s.put("gone", "other")
		want := *s.put("db", "db")
		if checkpoint {
			s.checkpoint()
		}
		s.remove("gone")
		s.stop()
		s.start("")
		s.client.Close()
		later := time.Now().Add(2 * grid.DefaultKeep)
		check(t, s.grid().Collect(t.Context(), later, later))
		listed, err := s.client.Bundles(t.Context())
		if err != nil || len(listed) != 1 || listed[0] != want || want.Size != 6e6+5 || want.Files != 2 {
			t.Fatalf("got %+v, %v, want %+v", listed, err, want)
		}
		s.wantBundle("db", map[string][]byte{"db/large": s.files["db/large"], "db/small": s.files["db/small"]})
	}
}

func TestFilesGoWithTheirLastUser(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db/large", noise(1, 10e6))
	s.write("db/small", []byte("small"))
	s.put("db", "db")
	first := map[string][]byte{"db/large": s.files["db/large"], "db/small": s.files["db/small"]}
	job, id := s.submit(withBundles("db", "db"))
	wantEqual(s.fixture, "the bulk", job.Run.Bulk, spec.Bulk{Cache: 10e6 + 5, Disk: 10e6 + 10})

	s.write("db/large", append(noise(1, 10e6), "more"...))
	s.write("db/small", []byte("changed"))
	if s.put("db", "db"); s.last.Sent > spec.MaxSegment {
		t.Errorf("replacing sent %d bytes", s.last.Sent)
	}
	s.put("twin", "db")
	wantEqual(s.fixture, "the bytes sent under another name", s.last.Sent, 0)
	if freed := s.remove("twin"); freed > overhead {
		t.Errorf("removing the twin freed %d bytes", freed)
	}
	s.wantBundle("db", s.files)
	s.remove("db")
	later := time.Now().Add(2 * grid.DefaultKeep)
	check(t, s.grid().Collect(t.Context(), later, later))
	wantEqual(s.fixture, "the job's files", len(s.wantStored(job.Run.Bundles[0].List, 0, first)), 2)
	s.forget(id)
	wantEqual(s.fixture, "the bytes left after the job", s.storedBytes(), 0)

	s.put("db", "db")
	s.put("db", "db/small")
	if stored := s.storedBytes(); stored > overhead || s.remove("db") != stored {
		t.Errorf("replacing left %d bytes, and removing %d", stored, s.storedBytes())
	}
}

func TestInputThatEqualsAListDoesNotHideItsBlobs(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db/large", noise(1, 6e6))
	s.put("db", "db")
	job, id := s.submit(withBundles("db"))
	list := job.Run.Bundles[0].List
	for name, blob := range map[string]string{"inputs": list, "segments": s.wantStored(list, 0, s.files)[0].Content.Blob} {
		data, err := s.grid().Blobs.Read(blob)
		check(t, err)
		s.write(name, data)
	}
	s.forget(id)
	s.send("inputs", "segments")
	check(t, s.grid().Collect(t.Context(), time.Time{}, time.Now().Add(time.Hour)))
	s.wantStored(list, 0, s.files)
}

func TestRepeatedSubmissionKeepsItsBundle(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("a", []byte("a"))
	s.write("b", []byte("b"))
	for _, change := range []func(){func() { s.put("db", "a") }, func() { s.put("db", "b") }, func() { s.remove("db") }} {
		change()
		if _, answer := s.request("POST /v1/jobs", s.owner, "key", `{"command": ["true"], "bundles": ["db"]}`); !strings.HasPrefix(answer, `{"id":1,`) {
			t.Errorf("got %s, want job 1", answer)
		}
	}
}

func TestBadUsesOfBundlesAreRefused(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db/1", []byte("1"))
	s.write("other/1", []byte("2"))
	s.put("db", "db")
	for _, name := range []string{"", ".", "..", "a/b", "-a", "a b", strings.Repeat("a", 65)} {
		_, err := s.tryPut(name, "db")
		wantRefusal(t, err, client.CodeInvalid, "cannot name a bundle")
	}
	check(t, os.Symlink("../db/1", s.path("other/out")))
	for want, paths := range map[string][]string{
		"at least one path": nil, "absent does not exist": {"absent"}, "would both be x/1": {"db/1", "other/1"}, "out is a link that leaves": {"other"},
	} {
		_, err := s.tryPut("x", paths...)
		wantRefusal(t, err, client.CodeInvalid, want)
	}
	_, err := s.client.RemoveBundle(t.Context(), "x")
	wantRefusal(t, err, client.CodeNotFound, "there is no bundle x")

	for want, job := range map[string]client.JobSpec{
		"there is no bundle x":     {Bundles: []string{"x"}},
		"there is no bundle y":     {Bundles: []string{"y"}, Inputs: client.Texts("other/1")},
		"the input db clashes":     {Bundles: []string{"db"}, Inputs: client.Texts("d*")},
		"the input db/1 clashes":   {Bundles: []string{"db"}, Inputs: client.Texts("db/{#}")},
		"the input ./db/2 clashes": {Bundles: []string{"db"}, InputList: s.granted("POST /v1/inputs", `[{"path": "./db/2"}]`)},
	} {
		_, err := s.try(t.Context(), job)
		wantRefusal(t, err, client.CodeInvalid, want)
		wantEqual(s.fixture, "the bytes read", s.last.Read, 0)
	}
	many := s.granted("POST /v1/inputs", "["+strings.Repeat(`{"path": "a"},`, spec.MaxFiles-2)+`{"path": "b"}]`)
	status, answer := s.request("POST /v1/jobs", s.owner, "", fmt.Sprintf(`{"command": ["true"], "bundles": ["db"], "task_input_list": %q}`, many))
	if status != http.StatusBadRequest || !strings.Contains(answer, "over 200000 files") {
		t.Errorf("too many files: got %d %s", status, answer)
	}
}
