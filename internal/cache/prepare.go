package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/blob"
	"sheaf/internal/spec"
)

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
