package journal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/bus"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// visit opens a journal, lets use write to it, and closes it again.
func visit(t *testing.T, dir string, repair bool, use func(*Journal)) (*Content, error) {
	t.Helper()
	engine := &bus.Server{Log: slog.New(slog.DiscardHandler)}
	defer engine.Stop()
	j, content, err := Open(t.Context(), dir, engine, repair)
	if err != nil {
		return nil, err
	}
	if use != nil {
		use(j)
	}
	return content, j.Close()
}

func appendAll(t *testing.T, commits ...[]byte) func(*Journal) {
	return func(j *Journal) {
		for _, commit := range commits {
			check(t, j.Append(t.Context(), commit))
		}
	}
}

func written(t *testing.T, use func(*Journal)) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "journal")
	_, err := visit(t, dir, false, use)
	check(t, err)
	return dir
}

func numbered(n int) (commits [][]byte) {
	for i := range n {
		commits = append(commits, bytes.Repeat(fmt.Appendf(nil, "commit %d;", i), 1+i%5))
	}
	return commits
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

// expect opens a journal that must need no mending.
func expect(t *testing.T, dir, checkpoint string, commits [][]byte) {
	t.Helper()
	content, err := visit(t, dir, false, nil)
	check(t, err)
	if content.Checkpoint != checkpoint || !same(content.Commits, commits) || content.Notice != "" {
		t.Fatalf("got %d commits after %q with the notice %q, want %d after %q",
			len(content.Commits), content.Checkpoint, content.Notice, len(commits), checkpoint)
	}
}

func TestCommitsOfAnySizeSurviveReopening(t *testing.T) {
	dir := written(t, nil)
	var want [][]byte
	for _, size := range []int{0, 1, maxData, 2*maxData + 1} {
		commit := bytes.Repeat([]byte{byte(len(want))}, size)
		_, err := visit(t, dir, false, appendAll(t, commit))
		check(t, err)
		want = append(want, commit)
	}
	expect(t, dir, "", want)
}

func TestUnfinishedCommitIsDropped(t *testing.T) {
	commits := numbered(2)
	dir := written(t, func(j *Journal) {
		appendAll(t, commits[0])(j)
		check(t, j.write(t.Context(), flagFirst, []byte("half")))
	})
	expect(t, dir, "", commits[:1])
	_, err := visit(t, dir, false, appendAll(t, commits[1]))
	check(t, err)
	expect(t, dir, "", commits)
}

func TestCheckpointCutsWhatItHolds(t *testing.T) {
	commits := numbered(9)
	dir := written(t, func(j *Journal) {
		appendAll(t, commits[:3]...)(j)
		check(t, j.Checkpoint(t.Context(), "first", j.Seq()))
		appendAll(t, commits[3:5]...)(j)
		through := j.Seq()
		appendAll(t, commits[5:7]...)(j)
		check(t, j.Checkpoint(t.Context(), "second", through))
		appendAll(t, commits[7:]...)(j)
		if entries, _ := j.Backlog(); entries != 5 {
			t.Errorf("the backlog has %d entries, want four commits and the checkpoint", entries)
		}
	})
	expect(t, dir, "second", commits[5:])
}

func TestOvertakenWriterFails(t *testing.T) {
	commits := numbered(2)
	dir := written(t, func(j *Journal) {
		stale := *j
		appendAll(t, commits[0])(j)
		if stale.Append(t.Context(), commits[1]) == nil {
			t.Error("a writer that had been overtaken succeeded")
		}
	})
	expect(t, dir, "", commits[:1])
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := written(t, func(j *Journal) {
		e := newEntry(flagFirst|flagLast, 1, hash{}, nil)
		e[4]++
		sum := sha256.Sum256(e[:headerSize])
		copy(e[headerSize:], sum[:])
		check(t, j.publish(t.Context(), e))
	})
	for _, repair := range []bool{false, true} {
		if _, err := visit(t, dir, repair, nil); err == nil || !strings.Contains(err.Error(), "newer sheaf") {
			t.Errorf("with repair %v: got %v", repair, err)
		}
	}
}

func TestEitherSideRestoresTheOther(t *testing.T) {
	for _, side := range []string{streamDir, copyFile} {
		commits := numbered(5)
		dir := written(t, appendAll(t, commits...))
		check(t, os.RemoveAll(filepath.Join(dir, side)))
		_, err := visit(t, dir, false, nil)
		check(t, err)
		expect(t, dir, "", commits)
	}
}

func TestRepairGoesOnFromTheLastWholeEntry(t *testing.T) {
	commits := numbered(10)
	dir := written(t, appendAll(t, commits...))
	for _, path := range files(t, dir) {
		edit(t, path, func(raw []byte) []byte { return bytes.ReplaceAll(raw, []byte("commit 6;"), []byte("commit X;")) })
	}
	damaged, err := os.ReadFile(filepath.Join(dir, copyFile))
	check(t, err)
	for range 2 {
		_, err := visit(t, dir, false, nil)
		if _, ok := errors.AsType[*DamageError](err); !ok || !strings.Contains(err.Error(), "entry 7 of 10") ||
			!strings.Contains(err.Error(), "sheaf server repair") {
			t.Fatalf("got %v", err)
		}
	}
	content, err := visit(t, dir, true, appendAll(t, commits[9]))
	check(t, err)
	if !strings.Contains(content.Notice, "last 4 entries") {
		t.Errorf("the notice is %q", content.Notice)
	}
	expect(t, dir, "", append(commits[:6:6], commits[9]))
	saved, _ := filepath.Glob(filepath.Join(dir+".damaged-*", copyFile))
	if !slices.ContainsFunc(saved, func(path string) bool { raw, _ := os.ReadFile(path); return bytes.Equal(raw, damaged) }) {
		t.Errorf("none of %v is the original", saved)
	}
}
