package cache

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/blob"
	"sheaf/internal/spec"
)

// Sealed is the modification time of a whole file. It is long past, so that any write shows.
var Sealed = time.Unix(1e9, 0)

// Entry is some content in the cache, or on its way there.
type Entry struct {
	spec.Content
	cache *Cache
	// busy is held while the file is examined.
	busy chan struct{}
	// mended counts the times that it was found touched.
	mended atomic.Int64

	// twins has the pieces that share a blob. It is guarded by busy.
	twins map[string][]int

	// The rest is guarded by the cache's lock.
	place       *list.Element
	used        time.Time
	pins, ahead int
	// whole is what is believed. Have is what has been checked in this run, and nil before that.
	whole    bool
	have     *bitset.BitSet
	segments []blob.Segment
	arrival  *arrival
}

// arrival is the outcome of one effort to fill an entry.
type arrival struct {
	over chan struct{}
	err  error
}

func (e *Entry) path() string { return e.cache.path(e.Blob) }

// Release undoes [Cache.Find].
func (e *Entry) Release() {
	c := e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	e.pins, c.visitors = e.pins-1, c.visitors-1
	c.wake()
}

// Prepare finds out which pieces are there, and copies those that other files have. Fetch gets the
// blob itself, if that is a list of segments or is not notable. Any other pieces are left to [Entry.Put].
func (e *Entry) Prepare(ctx context.Context, fetch func() ([]byte, error)) error {
	select {
	case e.busy <- struct{}{}:
		defer func() { <-e.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c := e.cache
	c.mu.Lock()
	known, whole := e.have != nil && e.arrival.err == nil, e.whole
	c.mu.Unlock()
	if known && whole && !e.touched() {
		return nil
	} else if known && whole {
		e.mended.Add(1)
	}
	if err := c.preparing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.preparing.Release(1)
	if _, err := os.Stat(e.path()); !known || whole || err != nil {
		if err := e.examine(ctx, fetch); err != nil {
			return err
		}
	}
	if e.Size >= spec.Notable || e.Has(0) {
		return nil
	}
	data, err := fetch()
	if err != nil {
		return err
	} else if blob.Name(data) != e.Blob {
		return blob.ErrMismatch
	}
	return e.store(0, data, 0)
}

// touched reports whether a whole file is no longer as it was left.
func (e *Entry) touched() bool {
	info, err := os.Stat(e.path())
	return err != nil || info.Size() != e.Size || !info.ModTime().Equal(Sealed)
}

func (e *Entry) examine(ctx context.Context, fetch func() ([]byte, error)) error {
	if err := os.MkdirAll(e.cache.dir, 0o700); err != nil { // whoever needs the space may remove it
		return err
	}
	segments, err := e.readSegments()
	if err != nil {
		if segments, err = e.fetchSegments(fetch); err != nil {
			return err
		}
	}
	e.twins = map[string][]int{}
	for i, s := range segments {
		e.twins[s.Blob] = append(e.twins[s.Blob], i)
	}
	maps.DeleteFunc(e.twins, func(_ string, pieces []int) bool { return len(pieces) == 1 })
	e.twins = maps.Collect(maps.All(e.twins)) // a map keeps its size
	have, present := bitset.New(uint(len(segments))), false
	var buffer []byte
	if file, err := os.Open(e.path()); err == nil {
		defer file.Close()
		for i := 0; i < len(segments) && ctx.Err() == nil; i++ {
			buffer, present = read(file, segments[i], buffer)
			have.SetTo(uint(i), present)
		}
	}
	if info, err := os.Stat(e.path()); err != nil || info.Size() != e.Size || !have.All() {
		if err := e.makeWritable(); err != nil {
			return err
		}
	}
	if err := errors.Join(e.borrow(ctx, segments, have), ctx.Err()); err != nil {
		return err
	}
	if have.All() {
		if err := os.Chtimes(e.path(), Sealed, Sealed); err != nil {
			return err
		}
	}
	c := e.cache
	c.mu.Lock()
	defer c.unlock()
	if e.segments, e.have = segments, have; e.arrival == nil || e.arrival.isOver() {
		e.arrival = &arrival{over: make(chan struct{})}
	}
	if c.note(e, have.All()); e.whole {
		close(e.arrival.over)
	}
	return nil
}

func (a *arrival) isOver() bool {
	select {
	case <-a.over:
		return true
	default:
		return false
	}
}

func (e *Entry) makeWritable() error {
	_ = os.Chmod(e.path(), 0o600) // it may have been linked
	file, err := os.OpenFile(e.path(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(e.Size), file.Close())
}

// read reports whether a file has a segment, which it reads into a buffer.
func read(file *os.File, s blob.Segment, buffer []byte) ([]byte, bool) {
	buffer = slices.Grow(buffer[:0], int(s.Size))[:s.Size]
	_, err := file.ReadAt(buffer, s.Offset)
	return buffer, err == nil && blob.Name(buffer) == s.Blob
}

// borrow fills in the pieces that other versions of a large file have.
func (e *Entry) borrow(ctx context.Context, segments []blob.Segment, have *bitset.BitSet) error {
	if e.Segments == 0 || have.All() {
		return nil
	}
	missing := map[string][]int{}
	for i, s := range segments {
		if !have.Test(uint(i)) {
			missing[s.Blob] = append(missing[s.Blob], i)
		}
	}
	for _, other := range e.cache.relatives(e) {
		err := other.lend(ctx, missing, func(piece int, data []byte) error {
			have.Set(uint(piece))
			return e.write(data, segments[piece].Offset)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lend gives the missing pieces that an entry has, unless it has been evicted or damaged meanwhile.
func (e *Entry) lend(ctx context.Context, missing map[string][]int, give func(piece int, data []byte) error) error {
	segments, _ := e.readSegments()
	file, err := os.Open(e.path())
	if err != nil {
		return nil
	}
	defer file.Close()
	var data []byte
	for _, s := range segments {
		sound := false
		if len(missing[s.Blob]) > 0 && ctx.Err() == nil {
			data, sound = read(file, s, data)
		}
		for ; sound && len(missing[s.Blob]) > 0; missing[s.Blob] = missing[s.Blob][1:] {
			if err := give(missing[s.Blob][0], data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Entry) readSegments() ([]blob.Segment, error) {
	if e.Segments == 0 {
		return []blob.Segment{{Blob: e.Blob, Size: e.Size}}, nil
	}
	data, err := os.ReadFile(e.path() + listSuffix)
	if err != nil {
		return nil, err
	}
	return e.parseSegments(data)
}

func (e *Entry) fetchSegments(fetch func() ([]byte, error)) ([]blob.Segment, error) {
	data, err := fetch()
	if err != nil {
		return nil, err
	}
	segments, err := e.parseSegments(data)
	if err != nil {
		return nil, err
	}
	return segments, os.WriteFile(e.path()+listSuffix, data, 0o600)
}

// parseSegments checks the list against its name, and so the whole file against the job's.
func (e *Entry) parseSegments(data []byte) ([]blob.Segment, error) {
	if blob.Name(data) != e.Blob {
		return nil, blob.ErrMismatch
	}
	rows, err := blob.ParseList(e.Blob, data)
	if err != nil {
		return nil, err
	}
	segments, err := rows.Segments()
	var end int64
	for _, s := range segments {
		if s.Offset == end && s.Size <= spec.MaxSegment {
			end += s.Size
		}
	}
	if err == nil && (end != e.Size || len(segments) != e.Segments) {
		err = fmt.Errorf("the segments in %s do not add up", e.Blob)
	}
	return segments, err
}

func (e *Entry) write(data []byte, offset int64) error {
	file, err := os.OpenFile(e.path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// Have has a bit set for each piece that is there, after Prepare.
func (e *Entry) Have() []uint64 {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	if e.have == nil {
		return nil
	}
	return slices.Clone(e.have.Words())
}

// Has reports whether a piece is there.
func (e *Entry) Has(piece int) bool {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	return e.have != nil && e.have.Test(uint(piece))
}

// Segment describes a piece, if there is such a one and the entry has been prepared.
func (e *Entry) Segment(piece int) (blob.Segment, bool) {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	if piece < 0 || piece >= len(e.segments) {
		return blob.Segment{}, false
	}
	return e.segments[piece], true
}

// Put stores a piece, or returns [blob.ErrMismatch].
func (e *Entry) Put(piece int, data []byte) error {
	s, ok := e.Segment(piece)
	if !ok || blob.Name(data) != s.Blob {
		return blob.ErrMismatch
	}
	e.busy <- struct{}{}
	defer func() { <-e.busy }()
	for _, twin := range e.twins[s.Blob] { // as in a file that is mostly zeros
		if other, _ := e.Segment(twin); twin != piece {
			if err := e.store(twin, data, other.Offset); err != nil {
				return err
			}
		}
	}
	return e.store(piece, data, s.Offset)
}

// store writes a piece that has been checked. The caller holds busy.
func (e *Entry) store(piece int, data []byte, offset int64) error {
	if e.Has(piece) {
		return nil
	}
	if err := e.write(data, offset); err != nil {
		return err
	}
	c := e.cache
	c.mu.Lock()
	defer c.unlock()
	if e.have == nil || !e.have.Set(uint(piece)).All() {
		return nil
	}
	c.note(e, true)
	err := os.Chtimes(e.path(), Sealed, Sealed)
	e.arrival.end(err)
	return err
}

func (a *arrival) end(err error) {
	if !a.isOver() {
		a.err = err
		close(a.over)
	}
}

// Fail says that the entry cannot be filled, to those who wait for it now.
func (e *Entry) Fail(err error) {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	if e.arrival != nil {
		e.arrival.end(err)
	}
}

// Arrival returns, after Prepare, a channel that is closed once the entry is whole or has failed, and
// a function that then says which.
func (e *Entry) Arrival() (<-chan struct{}, func() error) {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	a := e.arrival
	return a.over, func() error { return a.err }
}

// Doubt has a whole entry checked again before its next use, and offered to nobody until then.
func (e *Entry) Doubt() {
	c := e.cache
	c.mu.Lock()
	defer c.unlock()
	if e.whole {
		e.have = nil
		c.note(e, false)
	}
}

// Open opens the entry's file for reading.
func (e *Entry) Open() (*os.File, error) { return os.Open(e.path()) }

// Piece opens a piece for another worker, which checks it. It returns [fs.ErrNotExist] if that is not here.
func (e *Entry) Piece(piece int) (*io.SectionReader, io.Closer, error) {
	e.cache.mu.Lock()
	there, segments := e.whole || e.have != nil && e.have.Test(uint(piece)), e.segments
	e.cache.mu.Unlock()
	if there && segments == nil { // it is from an earlier run
		segments, _ = e.readSegments()
		e.cache.mu.Lock()
		if e.segments == nil {
			e.segments = segments
		}
		e.cache.mu.Unlock()
	}
	if !there || piece < 0 || piece >= len(segments) {
		return nil, nil, fs.ErrNotExist
	}
	file, err := e.Open()
	if err != nil {
		return nil, nil, err
	}
	return io.NewSectionReader(file, segments[piece].Offset, segments[piece].Size), file, nil
}

// Link gives the whole file a second, read-only name. It fails if the file is linked with another
// mode already, since all its names share that.
func (e *Entry) Link(name string, mode fs.FileMode) error {
	e.busy <- struct{}{}
	defer func() { <-e.busy }()
	mode = mode&0o555 | 0o400
	info, err := os.Stat(e.path())
	switch {
	case err != nil:
	case info.Mode()&0o222 != 0:
		err = os.Chmod(e.path(), mode)
	case info.Mode().Perm() != mode:
		err = fs.ErrPermission
	}
	if err != nil {
		return err
	}
	return os.Link(e.path(), name)
}
