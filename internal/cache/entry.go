package cache

import (
	"container/list"
	"errors"
	"io"
	"io/fs"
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

func (a *arrival) isOver() bool {
	select {
	case <-a.over:
		return true
	default:
		return false
	}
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
