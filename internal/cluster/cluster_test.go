//go:build linux

package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/journal"
	"sheaf/internal/replica"
	"sheaf/internal/trust"
)

// The tests with many pieces then list by shards, and the others at once.
func init() { listAtOnce = 20 }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// trio is three embedded NATS servers on loopback, with a founded journal.
type trio struct {
	*testing.T
	ctx   context.Context
	dir   string
	seats []Seat
	nodes []*Node
}

func newTrio(t *testing.T) *trio {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	c := &trio{T: t, ctx: ctx, dir: t.TempDir(), nodes: make([]*Node, 3)}
	t.Cleanup(func() { c.stop(); cancel() })
	authority, err := trust.NewAuthority()
	check(t, err)
	var charter Charter
	for _, id := range []string{"a", "b", "c"} {
		charter = charter.Put(Server{ID: id, Route: fmt.Sprintf("127.%d.%d.%d:7434", 1+rand.N(250), rand.N(250), 2+rand.N(250))})
	}
	for _, s := range charter.Servers {
		c.seats = append(c.seats, Seat{ID: s.ID, Authority: authority, Charter: charter, RouteListen: s.Route})
	}
	c.start()
	check(t, c.nodes[0].Journal.Found(ctx, "a", "first", []byte("charter")))
	return c
}

func (c *trio) start() {
	var opening sync.WaitGroup
	for i, seat := range c.seats {
		node, err := Start(c.ctx, seat, filepath.Join(c.dir, seat.ID), func() Charter { return seat.Charter }, slog.New(slog.DiscardHandler))
		check(c.T, err)
		c.nodes[i] = node
		opening.Go(func() {
			if err := node.Open(i == 0, func(error) {}); err != nil {
				c.Error(err)
			}
		})
	}
	opening.Wait()
}

func (c *trio) stop() {
	for i, node := range c.nodes {
		if c.nodes[i] = nil; node != nil {
			node.Close()
		}
	}
}

// seize takes the lease without waiting for it to run out, as a server would whose clock runs fast.
func (c *trio) seize(i int) (*journal.Lease, *journal.Content) {
	for {
		holder, err := c.nodes[i].Journal.Holder(c.ctx)
		check(c.T, err)
		lease, content, err := c.nodes[i].Journal.Claim(c.ctx, c.seats[i].ID, holder)
		if !errors.Is(err, replica.ErrOvertaken) {
			check(c.T, err)
			c.Cleanup(func() { lease.Abandon(context.Canceled) })
			return lease, content
		}
	}
}

func (c *trio) takeBlobs(i int, lease *journal.Lease) (_ *Blobs, failed chan error) {
	failed = make(chan error, 1)
	blobs, err := TakeBlobs(c.ctx, c.nodes[i].Blobs, lease.Term(), func(err error) { failed <- err })
	check(c.T, err)
	return blobs, failed
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return data
}

func (c *trio) put(b *Blobs, data []byte) string {
	c.Helper()
	check(c.T, b.Put(blob.Name(data), bytes.NewReader(data), int64(len(data))))
	return blob.Name(data)
}

func (c *trio) wantBlob(b *Blobs, data []byte) {
	c.Helper()
	var got bytes.Buffer
	if check(c.T, b.Get(blob.Name(data), &got)); !bytes.Equal(got.Bytes(), data) {
		c.Errorf("a blob of %d bytes came back as %d others", len(data), got.Len())
	}
}

func (c *trio) wantCommits(content *journal.Content, checkpoint string, want ...[]byte) {
	c.Helper()
	if content.Checkpoint != checkpoint || !slices.EqualFunc(content.Commits, want, bytes.Equal) {
		c.Errorf("the journal has %d commits after %q, and not the %d after %q", len(content.Commits), content.Checkpoint, len(want), checkpoint)
	}
}

func TestADeposedLeaderChangesNothing(t *testing.T) {
	c := newTrio(t)
	old, content := c.seize(0)
	c.wantCommits(content, "first")
	oldBlobs, oldFailed := c.takeBlobs(0, old)
	large, contents := noise(1, 3*replica.MaxMessage), [][]byte{nil, noise(2, 10), noise(3, pieceSize), noise(4, pieceSize+1), noise(5, 9*pieceSize)}
	check(t, old.Append(c.ctx, []byte("cut")))
	check(t, old.SetCharter([]byte("amended")))
	check(t, old.Checkpoint(c.ctx, "second", old.Seq()))
	check(t, old.Append(c.ctx, large))
	for _, data := range contents {
		c.put(oldBlobs, data)
	}
	check(t, c.nodes[0].Journal.Found(c.ctx, "a", "again", nil))

	next, content := c.seize(1)
	c.wantCommits(content, "second", large)
	nextBlobs, _ := c.takeBlobs(1, next)
	if err := old.Append(c.ctx, []byte("late")); !errors.Is(err, journal.ErrDeposed) || old.Held() || old.Await() == nil {
		t.Errorf("the old leader's write gave %v", err)
	}
	if _, err := TakeBlobs(c.ctx, c.nodes[0].Blobs, old.Term(), nil); !errors.Is(err, replica.ErrOvertaken) {
		t.Errorf("the old leader's fence gave %v", err)
	}
	oldBlobs.Remove(blob.Name(contents[4]))
	unfinished := noise(6, 3*pieceSize)
	for _, err := range []error{<-oldFailed, oldBlobs.Put(blob.Name(unfinished), bytes.NewReader(unfinished), int64(len(unfinished)))} {
		if !errors.Is(err, replica.ErrOvertaken) {
			t.Errorf("the old leader's change to the blobs gave %v", err)
		}
	}
	check(t, next.Append(c.ctx, []byte("next")))
	gone, back := c.put(nextBlobs, noise(7, 2*pieceSize)), noise(8, 2*pieceSize)
	nextBlobs.Remove(c.put(nextBlobs, back))
	c.put(nextBlobs, back)
	nextBlobs.Remove(gone)
	for subjects := []string{""}; len(subjects) > 0; {
		var err error
		subjects, err = c.nodes[1].Blobs.Subjects(c.ctx, stem(gone)+".>", 0)
		check(t, err)
	}
	check(t, next.Close())

	holder, err := c.nodes[2].StandBy(func(string) {})
	check(t, err)
	last, content := c.seize(2)
	c.wantCommits(content, "second", large, []byte("next"))
	if holder.Server != "b" || string(last.Charter()) != "amended" {
		t.Errorf("the holder was %+v, and the charter is %q", holder, last.Charter())
	}
	lastBlobs, _ := c.takeBlobs(2, last)
	for _, data := range append(contents, back) {
		c.wantBlob(lastBlobs, data)
	}
	if _, err := lastBlobs.Stat(gone); !errors.Is(err, fs.ErrNotExist) || len(lastBlobs.Names()) != len(contents)+1 {
		t.Errorf("the blobs are %q", lastBlobs.Names())
	}
	check(t, lastBlobs.Settle())
	for subjects := []string{""}; len(subjects) > 0; { // the unfinished edition is cleared away
		subjects, err = c.nodes[2].Blobs.Subjects(c.ctx, stem(blob.Name(unfinished))+".>", 0)
		check(t, err)
	}
}

func (c *trio) stopWhenCurrent() {
	for slices.ContainsFunc([]string{"a", "b", "c"}, c.nodes[0].Behind(c.ctx)) {
		check(c.T, c.ctx.Err())
	}
	c.stop()
}

func rewrite(path string, data []byte) error { return os.WriteFile(path, data, 0o600) }

// damage finds the files of a server's streams that have some text, and passes each on with a bit flipped there.
func (c *trio) damage(id, text string, save func(path string, data []byte) error) {
	blocks, err := filepath.Glob(filepath.Join(c.dir, id, "jetstream/*/streams/*/msgs/*.blk"))
	check(c.T, err)
	found := false
	for _, path := range blocks {
		data, err := os.ReadFile(path)
		check(c.T, err)
		if i := bytes.Index(data, []byte(text)); i >= 0 {
			data[i] ^= 1
			found = true
			check(c.T, save(path, data))
		}
	}
	if !found {
		c.Fatalf("%s has no %q", id, text)
	}
}

func TestDamageToEachReplicaLosesNothing(t *testing.T) {
	c := newTrio(t)
	lease, _ := c.seize(0)
	blobs, _ := c.takeBlobs(0, lease)
	var commits, contents [][]byte
	for i := range 12 {
		commits, contents = append(commits, fmt.Appendf(nil, "<commit %d>", i)), append(contents, fmt.Appendf(nil, "<blob %d>", i))
		check(t, lease.Append(c.ctx, commits[i]))
		c.put(blobs, contents[i])
	}
	lease.Abandon(context.Canceled)
	c.stopWhenCurrent()
	for i, id := range []string{"a", "b", "c"} {
		c.damage(id, fmt.Sprintf("<commit %d>", 3+4*i), rewrite)
		c.damage(id, fmt.Sprintf("<blob %d>", 3+4*i), rewrite)
	}
	c.start()
	lease, content := c.seize(0)
	c.wantCommits(content, "first", commits...)
	blobs, _ = c.takeBlobs(0, lease)
	for _, data := range contents {
		c.wantBlob(blobs, data)
	}
}

func TestAReplicaThatHasLostAFileHidesNoBlob(t *testing.T) {
	c := newTrio(t)
	lease, _ := c.seize(0)
	blobs, _ := c.takeBlobs(0, lease)
	// The first spans two of NATS's files, and the second is in the later one.
	contents := [][]byte{append(noise(1, 18*pieceSize), "<its end>"...), []byte("small"), noise(2, 20*pieceSize)}
	for _, data := range contents {
		c.put(blobs, data)
	}
	lease.Abandon(context.Canceled)
	c.stopWhenCurrent()
	c.damage("a", "<its end>", func(path string, _ []byte) error { return os.Remove(path) })
	c.start()
	lease, _ = c.seize(0)
	for leads := false; !leads; {
		var err error
		leads, err = c.nodes[0].Blobs.EachReplica(c.ctx, func(server string) (bool, error) { return server == "a", nil })
		check(t, err)
	}
	blobs, _ = c.takeBlobs(0, lease)
	for _, data := range contents {
		c.wantBlob(blobs, data)
	}
}

func TestAdmission(t *testing.T) {
	server := func(id, address string) Server { return Server{ID: id, Addresses: []string{address}} }
	full := NewCharter(server("a", "a:1"), false).Put(server("b", "b:1"))
	if full.Formed {
		t.Error("two servers are a cluster")
	}
	full = full.Put(server("c", "c:1"))
	for _, c := range []struct {
		joiner     Server
		lost, want string
	}{
		{server("d", "d:1"), "", "has its 3 servers"},
		{server("d", "d:1"), "b c", "has its 3 servers"},
		{server("d", "d:1"), "b", "[a:1 c:1 d:1] without [b]"},
		{server("d", "c:1"), "b", "still up"},
		{server("d", "c:1"), "b c", "[a:1 b:1 c:1] without [c]"},
		{server("c", "e:1"), "", "[a:1 b:1 e:1] without []"},
	} {
		next, _, err := full.Admit(c.joiner, func(s Server) bool { return strings.Contains(c.lost, s.ID) })
		if got := fmt.Sprint(next.Addresses(), " without ", next.Removed, err); !strings.Contains(got, c.want) || !next.Formed {
			t.Errorf("%v, with %q lost: got %s, want %s", c.joiner, c.lost, got, c.want)
		}
	}
	if _, _, err := full.Remove("b").Admit(server("b", "b:1"), nil); !errors.Is(err, ErrRemoved) {
		t.Errorf("a removed server got %v", err)
	}
}
