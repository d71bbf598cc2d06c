package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/spec"
)

// The reasons for which a claim is refused.
var (
	ErrCacheFull = errors.New("the worker's cache is full of inputs that are in use")
	ErrDiskFull  = errors.New("the worker's disk is full")
)

// Claim keeps space for an attempt's inputs, and keeps them from being evicted.
type Claim struct {
	// Entries are in the order of the contents that were claimed.
	Entries []*Entry
	cache   *Cache
	pending int64
	filling bool
	// pinned and ahead are the entries that it holds in either way.
	pinned, ahead []*Entry
	mended        []int64 // each kept entry's count
}

// Claim makes space for some contents, each named once, and on the disk for copies of so many
// bytes. It waits for other claims that are being filled. One that is made ahead of need gives way
// to those that are not, and waits for as long as it takes.
func (c *Cache) Claim(ctx context.Context, contents []spec.Content, copies int64, ahead bool) (*Claim, error) {
	if i := slices.IndexFunc(contents, func(content spec.Content) bool { return !blob.IsName(content.Blob) }); i >= 0 {
		return nil, fmt.Errorf("%q is not the name of a blob", contents[i].Blob)
	}
	if !ahead {
		select {
		case c.turn <- struct{}{}:
			defer c.passTurn()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	for {
		c.mu.Lock()
		var claim *Claim
		err := ErrCacheFull
		if !ahead || !c.starved {
			claim, err = c.try(contents, copies, ahead)
		}
		wait, released := ahead || c.busy(), c.released
		if !ahead {
			c.starved = err != nil && wait
		}
		if c.unlock(); err == nil || !wait {
			return claim, err
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Cache) passTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starved = false
	c.wake()
	<-c.turn
}

// busy reports whether something holds entries that will soon let go of them.
func (c *Cache) busy() bool { return c.filling+c.visitors > 0 }

func (c *Cache) try(contents []spec.Content, copies int64, ahead bool) (*Claim, error) {
	claim := &Claim{cache: c, pending: copies, filling: true}
	var added int64
	var broken []*Entry // those that an earlier effort left unfinished
	for _, content := range contents {
		e := c.entries[content.Blob]
		if e == nil || !e.whole && e.pins == 0 {
			claim.pending += content.Size
		}
		if added += content.Size; e != nil {
			if !e.whole && e.pins+e.ahead == 0 {
				broken = append(broken, e)
			}
			e.pins, claim.pinned, added = e.pins+1, append(claim.pinned, e), added-e.Size
		}
	}
	err := c.makeSpace(added, claim.pending, ahead)
	for _, e := range claim.pinned {
		e.pins--
	}
	if errors.Is(err, ErrDiskFull) && broken != nil { // what they have on disk was counted twice
		for _, e := range broken {
			c.remove(e)
		}
		return c.try(contents, copies, ahead)
	} else if err != nil {
		return nil, err
	}
	for _, content := range contents {
		e := c.entries[content.Blob]
		if e == nil {
			e = c.add(content)
		} else if e.Content != content { // it was found without a record
			c.used, e.Content = c.used+content.Size-e.Size, content
		}
		e.pins, e.used, claim.Entries = e.pins+1, time.Now(), append(claim.Entries, e)
		c.recent.MoveToFront(e.place)
	}
	claim.pinned, c.pending, c.filling, c.dirty = claim.Entries, c.pending+claim.pending, c.filling+1, true
	return claim, nil
}

// makeSpace evicts until the cache can take so many more bytes, and the disk so many. It evicts nothing
// if that would not be enough.
func (c *Cache) makeSpace(inCache, onDisk int64, ahead bool) error {
	overLimit := func() int64 { return c.used + inCache - c.limit }
	overDisk := func() int64 {
		if onDisk == 0 {
			return 0
		}
		return c.pending + onDisk - c.free()
	}
	var evictable int64
	lacking := max(overLimit(), overDisk())
	for at := c.recent.Back(); at != nil && evictable < lacking; at = at.Prev() {
		if e := at.Value.(*Entry); e.pins == 0 && (!ahead || e.ahead == 0) {
			evictable += e.Size
		}
	}
	switch {
	case lacking <= 0:
	case overLimit() > evictable:
		return ErrCacheFull
	case lacking > evictable || !c.evict(func() bool { return overLimit() <= 0 && overDisk() <= 0 }, !ahead):
		return ErrDiskFull
	}
	return nil
}

// Keep ends the filling, and lets go of all but some entries, which are linked.
func (k *Claim) Keep(entries []*Entry) {
	k.hold(entries, nil)
	for _, e := range entries {
		k.mended = append(k.mended, e.mended.Load())
	}
}

// Spoiled returns one of the entries that it keeps which has been written to since, or nil.
func (k *Claim) Spoiled() *Entry {
	for i, mended := range k.mended {
		if e := k.pinned[i]; e.touched() || e.mended.Load() != mended {
			return e
		}
	}
	return nil
}

// Soften ends the filling of a claim that was made ahead. Its entries are then the last to be evicted.
func (k *Claim) Soften() { k.hold(nil, k.Entries) }

// Release ends a claim.
func (k *Claim) Release() { k.hold(nil, nil) }

func (k *Claim) hold(pinned, ahead []*Entry) {
	c := k.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	count := func(by int) {
		for _, e := range k.pinned {
			e.pins += by
		}
		for _, e := range k.ahead {
			e.ahead += by
		}
	}
	count(-1)
	k.pinned, k.ahead = pinned, ahead
	if count(1); k.filling {
		k.filling, c.filling, c.pending = false, c.filling-1, c.pending-k.pending
	}
	c.wake()
}

func (c *Cache) wake() {
	close(c.released)
	c.released = make(chan struct{})
}

// Read returns a small blob from the cache, or else fetches it, and keeps it if there is space.
func (c *Cache) Read(name string, fetch func() ([]byte, error)) ([]byte, error) {
	if !blob.IsName(name) {
		return nil, fmt.Errorf("%q is not the name of a blob", name)
	}
	data, err := os.ReadFile(c.path(name))
	found := err == nil && blob.Name(data) == name
	if !found {
		if data, err = fetch(); err != nil {
			return nil, err
		} else if blob.Name(data) != name {
			return nil, blob.ErrMismatch
		}
	}
	c.mu.Lock()
	claim, err := c.try([]spec.Content{{Blob: name, Size: int64(len(data))}}, 0, true)
	if c.unlock(); err == nil {
		if !found && os.MkdirAll(c.dir, 0o700) == nil {
			_ = os.WriteFile(c.path(name), data, 0o600) // it is checked when it is next read
		}
		claim.Release()
	}
	return data, nil
}
