package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/spec"
)

const unit = spec.Notable

// sample is some content, as the server has it.
type sample struct {
	spec.Content
	pieces [][]byte
	list   []byte
}

// made has a piece of one unit for each seed.
func made(t *testing.T, seeds ...byte) sample {
	t.Helper()
	var s sample
	for _, seed := range seeds {
		data := make([]byte, unit)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
		s.pieces, s.Size, s.Blob = append(s.pieces, data), s.Size+unit, blob.Name(data)
	}
	if len(seeds) == 1 {
		return s
	}
	store := must(blob.Open(t.TempDir()))
	s.Blob = must(store.PutList(func(yield func([]string, error) bool) {
		for i, data := range s.pieces {
			yield(blob.Segment{Blob: blob.Name(data), Offset: int64(i) * unit, Size: unit}.Row(), nil)
		}
	}))
	s.list, s.Segments = must(store.Read(s.Blob)), len(seeds)
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(dir string, units int64) *Cache { return must(Open(dir, units*unit, func() {})) }

// fill claims a sample and completes it, and returns how many pieces that took.
func fill(t *testing.T, c *Cache, s sample, ahead bool) (claim *Claim, fetched int) {
	t.Helper()
	claim = must(c.Claim(t.Context(), []spec.Content{s.Content}, 0, ahead))
	e := claim.Entries[0]
	if err := e.Prepare(t.Context(), func() ([]byte, error) { return s.list, nil }); err != nil {
		t.Fatal(err)
	}
	over, outcome := e.Arrival()
	for i, data := range s.pieces {
		if !e.Has(i) {
			if err := e.Put(i, data); err != nil {
				t.Fatal(err)
			}
			fetched++
		}
	}
	if <-over; outcome() != nil || !bytes.Equal(must(os.ReadFile(e.path())), bytes.Join(s.pieces, nil)) {
		t.Fatalf("the file is not the content: %v", outcome())
	}
	return claim, fetched
}

func needs(t *testing.T, c *Cache, s sample, want int) {
	t.Helper()
	claim, fetched := fill(t, c, s, false)
	if claim.Release(); fetched != want {
		t.Errorf("fetched %d pieces, want %d", fetched, want)
	}
}

func holds(t *testing.T, c *Cache, want ...sample) {
	t.Helper()
	var keys []spec.Key
	for _, s := range want {
		keys = append(keys, s.Key())
	}
	slices.Sort(keys)
	if got, _ := c.News(true); !slices.Equal(got, keys) {
		t.Errorf("it holds %x, want %x", got, keys)
	}
}

func TestTheLeastRecentlyUsedGoesFirstAlsoAfterARestart(t *testing.T) {
	dir := t.TempDir()
	c, a, b, x, y := open(dir, 3), made(t, 1), made(t, 2), made(t, 3), made(t, 4)
	needs(t, c, a, 1)
	needs(t, c, b, 1)
	needs(t, c, x, 1)
	needs(t, c, a, 0)
	if err := c.Tidy(true); err != nil {
		t.Fatal(err)
	}
	c = open(dir, 3)
	holds(t, c, a, b, x)
	needs(t, c, y, 1)
	if added, dropped := c.News(false); !slices.Equal(added, []spec.Key{y.Key()}) || !slices.Equal(dropped, []spec.Key{b.Key()}) {
		t.Errorf("the news is %x and %x", added, dropped)
	}
	if _, err := os.Stat(c.path(b.Blob)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the evicted file: %v", err)
	}
	_ = c.Tidy(true)
	holds(t, open(dir, 2), a, y)
}

func TestAKilledWorkerKeepsWhatItHad(t *testing.T) {
	dir, s := t.TempDir(), made(t, 1, 2, 3, 4)
	e := must(open(dir, 9).Claim(t.Context(), []spec.Content{s.Content}, 0, false)).Entries[0]
	if err := errors.Join(e.Prepare(t.Context(), func() ([]byte, error) { return s.list, nil }), e.Put(3, s.pieces[3]), e.Put(1, s.pieces[1]),
		os.WriteFile(filepath.Join(dir, "litter"), nil, 0o600), os.WriteFile(filepath.Join(dir, indexName), []byte("damaged"), 0o600)); err != nil {
		t.Fatal(err)
	}
	c := open(dir, 9)
	holds(t, c)
	needs(t, c, s, 2)
	if _, used := c.Room(); used != 4*unit || len(must(os.ReadDir(dir))) != 3 {
		t.Errorf("it uses %d bytes, in %v", used, must(os.ReadDir(dir)))
	}
}

func TestANewVersionBorrowsFromTheOld(t *testing.T) {
	c := open(t.TempDir(), 20)
	needs(t, c, made(t, 1, 2, 3, 4), 4)
	needs(t, c, made(t, 9, 1, 2, 2, 8, 4), 2)
}

func TestDamageIsFoundAndMended(t *testing.T) {
	c, s := open(t.TempDir(), 9), made(t, 1, 2, 3)
	needs(t, c, s, 3)
	spoil := func() {
		file := must(os.OpenFile(c.path(s.Blob), os.O_WRONLY, 0))
		defer file.Close()
		must(file.WriteAt([]byte("spoiled"), unit+5))
	}
	spoil()
	needs(t, c, s, 1)

	spoil() // as the disk would, leaving no trace
	_ = os.Chtimes(c.path(s.Blob), Sealed, Sealed)
	e := c.Find(s.Blob)
	e.Doubt()
	if _, _, err := e.Piece(0); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a doubted entry is served: %v", err)
	}
	e.Release()
	needs(t, c, s, 1)

	_ = os.RemoveAll(c.dir)
	needs(t, c, s, 3)
}

func TestARepeatedSegmentIsFetchedOnce(t *testing.T) {
	needs(t, open(t.TempDir(), 9), made(t, 1, 2, 1, 1, 2), 2)
}

func TestAWriteToALinkedFileShowsAlsoOnceMended(t *testing.T) {
	c, s := open(t.TempDir(), 9), made(t, 1)
	claim, _ := fill(t, c, s, false)
	if claim.Keep(claim.Entries); claim.Spoiled() != nil {
		t.Fatal("a sound file is spoiled")
	}
	_ = os.WriteFile(c.path(s.Blob), []byte("other"), 0o600)
	before := claim.Spoiled()
	if needs(t, c, s, 1); before == nil || claim.Spoiled() == nil {
		t.Errorf("spoiled before: %v, and after: %v", before, claim.Spoiled())
	}
}

func TestWrongBytesAreRefused(t *testing.T) {
	c, s := open(t.TempDir(), 9), made(t, 1, 2)
	e := must(c.Claim(t.Context(), []spec.Content{s.Content}, 0, false)).Entries[0]
	if err := e.Prepare(t.Context(), func() ([]byte, error) { return made(t, 2, 1).list, nil }); !errors.Is(err, blob.ErrMismatch) {
		t.Errorf("another list: %v", err)
	}
	_ = e.Prepare(t.Context(), func() ([]byte, error) { return s.list, nil })
	if err := e.Put(0, s.pieces[1]); !errors.Is(err, blob.ErrMismatch) || e.Has(0) {
		t.Errorf("another piece: %v", err)
	}
	if _, err := c.Claim(t.Context(), []spec.Content{{Blob: "../identity.json"}}, 0, false); err == nil {
		t.Error("a path passed for a blob")
	}
}

func TestWhatIsInUseStays(t *testing.T) {
	c, a, b := open(t.TempDir(), 3), made(t, 1, 2), made(t, 3, 4)
	first, _ := fill(t, c, a, false)
	second := make(chan error)
	go func() {
		_, err := c.Claim(t.Context(), []spec.Content{b.Content}, 0, false)
		second <- err
	}()
	first.Keep(first.Entries) // as for a bundle, which may be for hours
	if err := <-second; !errors.Is(err, ErrCacheFull) {
		t.Errorf("beside a linked file: %v", err)
	}
	holds(t, c, a)
	first.Release()

	first, _ = fill(t, c, a, false)
	go func() {
		_, err := c.Claim(t.Context(), []spec.Content{b.Content}, 0, false)
		second <- err
	}()
	for starved := false; !starved; time.Sleep(time.Millisecond) {
		c.mu.Lock()
		starved = c.starved
		c.mu.Unlock()
	}
	if first.Release(); <-second != nil {
		t.Error("a claim did not wait for one that was being filled")
	}
}

func TestAHopelessClaimEvictsNothing(t *testing.T) {
	c, a := open(t.TempDir(), 2), made(t, 1)
	needs(t, c, a, 1)
	if _, err := c.Claim(t.Context(), []spec.Content{made(t, 2, 3, 4).Content}, 0, false); !errors.Is(err, ErrCacheFull) {
		t.Errorf("over the limit: %v", err)
	}
	if _, err := c.Claim(t.Context(), []spec.Content{made(t, 2).Content}, 1<<60, false); !errors.Is(err, ErrDiskFull) {
		t.Errorf("over the disk: %v", err)
	}
	holds(t, c, a)
}

func TestFetchingAheadGivesWay(t *testing.T) {
	c, a, b, x := open(t.TempDir(), 2), made(t, 1), made(t, 2), made(t, 3, 4)
	early, _ := fill(t, c, a, true)
	early.Soften()
	needs(t, c, b, 1)
	needs(t, c, made(t, 5), 1) // b goes, though a is older
	holds(t, c, a, made(t, 5))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Claim(ended, []spec.Content{x.Content}, 0, true); !errors.Is(err, context.Canceled) {
		t.Errorf("a second claim ahead did not wait: %v", err)
	}
	needs(t, c, x, 2)
	early.Release()
	holds(t, c, x)
}

func TestLinksShareOneReadOnlyMode(t *testing.T) {
	c, box := open(t.TempDir(), 2), t.TempDir()
	claim, _ := fill(t, c, made(t, 1), false)
	e := claim.Entries[0]
	if err := errors.Join(e.Link(filepath.Join(box, "a"), 0o755), e.Link(filepath.Join(box, "b"), 0o555)); err != nil {
		t.Fatal(err)
	}
	if info := must(os.Stat(filepath.Join(box, "b"))); info.Mode() != 0o555 || !os.SameFile(info, must(os.Stat(e.path()))) {
		t.Errorf("the link is %v", info)
	}
	if e.Link(filepath.Join(box, "c"), 0o644) == nil {
		t.Error("one file has two modes")
	}
}

func TestPiecesAreServedAfterARestart(t *testing.T) {
	dir, s := t.TempDir(), made(t, 1, 2)
	c := open(dir, 2)
	needs(t, c, s, 2)
	_ = c.Tidy(true)
	piece, closer, err := open(dir, 2).Find(s.Blob).Piece(1)
	if err != nil || !bytes.Equal(must(io.ReadAll(piece)), s.pieces[1]) || closer.Close() != nil {
		t.Errorf("got another piece, or %v", err)
	}
}

func TestWhatIsLongUnusedGoes(t *testing.T) {
	c, a, b := open(t.TempDir(), 9), made(t, 1), made(t, 2)
	needs(t, c, a, 1)
	needs(t, c, b, 1)
	c.entries[a.Blob].used = time.Now().Add(-life - time.Minute)
	_ = c.Tidy(true)
	holds(t, c, b)
}
