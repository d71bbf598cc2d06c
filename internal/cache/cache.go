// Package cache keeps the content that a worker has fetched, within a limit, and gives up first what
// was used longest ago.
//
// Each content is one file, named by its blob, and is filled piece by piece. Nothing is synced,
// since nothing is trusted: a file is checked against its hashes at its first use in each run, and
// whenever it has been touched.
package cache

import (
	"cmp"
	"container/list"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/spec"
)

const (
	// life is how long content stays without being used.
	life = 7 * 24 * time.Hour
	// reserve is the part of the disk that is left for results and logs.
	reserve         = 16 << 20
	preparingAtOnce = 8

	indexName    = "index"
	indexVersion = 1
	// listSuffix marks the list of segments that lies beside a large file.
	listSuffix = ".list"
)

// Endless is the limit of a cache that only the disk bounds.
const Endless = math.MaxInt64 >> 2

// Cache is a directory of content. It is safe for concurrent use.
type Cache struct {
	dir string
	// elastic is set if the limit was left to the cache.
	elastic bool
	// tell is called, without any lock held, once News has something.
	tell func()
	// turn is held by the claim that waits for space, so that smaller ones do not starve it.
	turn chan struct{}
	// preparing bounds the entries that are being checked, or fetched directly.
	preparing *semaphore.Weighted

	mu      sync.Mutex
	limit   int64
	entries map[string]*Entry
	recent  list.List // of entries, the most recently used first
	// used is the entries' full size. Pending is what the claims that are being filled have yet to write.
	used, pending int64
	// filling counts those claims, and visitors the entries that Find has returned.
	filling, visitors int
	starved           bool          // the claim whose turn it is waits
	released          chan struct{} // closed when a claim lets go of something
	news              map[spec.Key]bool
	dirty             bool
	saved             time.Time
}

// index is the file that keeps the order of use. A file that it lacks counts as new, and as not whole.
type index struct {
	Version int     `cbor:"1,keyasint"`
	Records []saved `cbor:"2,keyasint"`
}

type saved struct {
	Content spec.Content `cbor:"1,keyasint"`
	Used    int64        `cbor:"2,keyasint"` // Unix seconds
	Whole   bool         `cbor:"3,keyasint,omitempty"`
}

// plausible bounds what damage to the index can do. The rest is put right when the content is next claimed.
func (r saved) plausible() bool {
	return blob.IsName(r.Content.Blob) && r.Content.Size >= 0 && r.Content.Size <= 1<<50
}

// Open opens or creates a cache. A limit of 0 stands for half of the space that it could use, and rises
// with that, so that a start on a full disk does not leave it without any.
func Open(dir string, limit int64, tell func()) (*Cache, error) {
	c := &Cache{
		dir: dir, limit: limit, elastic: limit == 0, tell: tell, turn: make(chan struct{}, 1), preparing: semaphore.NewWeighted(preparingAtOnce),
		entries: map[string]*Entry{}, released: make(chan struct{}), news: map[spec.Key]bool{},
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var old index
	if data, err := os.ReadFile(c.path(indexName)); err != nil || codec.Unmarshal(data, &old) != nil || old.Version != indexVersion {
		old.Records = nil // what is lost can be fetched again
	}
	present := map[string]bool{}
	for _, f := range files {
		present[f.Name()] = true
	}
	for _, r := range slices.Backward(old.Records) {
		if r.plausible() && present[r.Content.Blob] && c.entries[r.Content.Blob] == nil {
			e := c.add(r.Content)
			e.used, e.whole = time.Unix(r.Used, 0), r.Whole
		}
	}
	for _, f := range files {
		name := strings.TrimSuffix(f.Name(), listSuffix)
		switch info, err := f.Info(); {
		case name == indexName || c.entries[name] != nil:
		case err != nil || !blob.IsName(name) || !info.Mode().IsRegular() || !present[name]:
			_ = os.RemoveAll(c.path(f.Name()))
		default:
			c.add(spec.Content{Blob: name, Size: info.Size()})
		}
	}
	c.stretch()
	c.evict(func() bool { return c.used <= c.limit }, true)
	return c, nil
}

func (c *Cache) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cache) add(content spec.Content) *Entry {
	e := &Entry{Content: content, cache: c, busy: make(chan struct{}, 1), used: time.Now()}
	e.place = c.recent.PushFront(e)
	c.entries[content.Blob], c.used, c.dirty = e, c.used+content.Size, true
	return e
}

func (c *Cache) remove(e *Entry) {
	_ = errors.Join(os.Remove(e.path()), os.Remove(e.path()+listSuffix)) // or else the next start does
	c.recent.Remove(e.place)
	delete(c.entries, e.Blob)
	c.used, c.dirty = c.used-e.Size, true
	c.note(e, false)
}

func (c *Cache) note(e *Entry, whole bool) {
	if e.whole, c.dirty = whole, true; e.Size >= spec.Notable {
		c.news[e.Key()] = whole
	}
}

// evict removes what is not in use until there is enough space, and reports whether there is. What
// was fetched ahead goes last, and only if hard is set.
func (c *Cache) evict(enough func() bool, hard bool) bool {
	for _, ahead := range []bool{false, true} {
		for at := c.recent.Back(); at != nil && (hard || !ahead); {
			e := at.Value.(*Entry)
			if at = at.Prev(); e.pins > 0 || e.ahead > 0 && !ahead {
				continue
			}
			if enough() {
				return true
			}
			c.remove(e)
		}
	}
	return enough()
}

func (c *Cache) free() int64 { return min(disk.Free(c.dir), Endless) - reserve }

func (c *Cache) diskRoom() int64 { return max(c.free()+c.used, 0) }

// stretch raises an elastic limit. While a claim is being filled, what it has yet to write would count as space.
func (c *Cache) stretch() {
	if c.elastic && c.filling == 0 {
		c.limit = max(c.limit, c.diskRoom()/2)
	}
}

// Room is the space that one task's inputs could have, and the size of what is there now.
func (c *Cache) Room() (room spec.Bulk, used int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stretch()
	return spec.Bulk{Cache: c.limit, Disk: c.diskRoom()}, c.used
}

// News returns the notable content that has become whole, and that which no longer is, since the
// last call. With all, it returns everything that is whole.
func (c *Cache) News(all bool) (holds, drops []spec.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for at := c.recent.Front(); all && at != nil; at = at.Next() {
		if e := at.Value.(*Entry); e.whole && e.Size >= spec.Notable {
			c.news[e.Key()] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.news)) {
		if c.news[key] {
			holds = append(holds, key)
		} else {
			drops = append(drops, key)
		}
	}
	clear(c.news)
	return holds, drops
}

// unlock also passes on any news.
func (c *Cache) unlock() {
	news := len(c.news) > 0
	if c.mu.Unlock(); news {
		c.tell()
	}
}

// Tidy removes what has not been used for a week, and saves the order of use if that has changed.
// Unless this is the last time, a large cache saves it less often.
func (c *Cache) Tidy(last bool) error {
	c.mu.Lock()
	c.evict(func() bool { return c.oldestUnused() < life }, false)
	if !c.dirty || !last && time.Since(c.saved) < time.Duration(len(c.entries))*time.Millisecond {
		c.unlock()
		return nil
	}
	saving := index{Version: indexVersion}
	for at := c.recent.Front(); at != nil; at = at.Next() {
		e := at.Value.(*Entry)
		saving.Records = append(saving.Records, saved{e.Content, e.used.Unix(), e.whole})
	}
	c.dirty, c.saved = false, time.Now()
	c.unlock()
	return disk.WriteFile(c.path(indexName), codec.Marshal(saving))
}

func (c *Cache) oldestUnused() time.Duration {
	for at := c.recent.Back(); at != nil; at = at.Prev() {
		if e := at.Value.(*Entry); e.pins+e.ahead == 0 {
			return time.Since(e.used)
		}
	}
	return 0
}

// Find returns the entry of a blob, or nil. It stays in the cache until it is released.
func (c *Cache) Find(name string) *Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	if e != nil {
		e.pins, c.visitors = e.pins+1, c.visitors+1
	}
	return e
}

// relatives returns the large files that were last used, which may share segments with another.
func (c *Cache) relatives(of *Entry) (found []*Entry) {
	const most = 32
	c.mu.Lock()
	defer c.mu.Unlock()
	for at := c.recent.Front(); at != nil && len(found) < most; at = at.Next() {
		if e := at.Value.(*Entry); e != of && e.Segments > 0 && e.whole {
			found = append(found, e)
		}
	}
	gap := func(e *Entry) int64 { return max(e.Size-of.Size, of.Size-e.Size) }
	slices.SortStableFunc(found, func(a, b *Entry) int { return cmp.Compare(gap(a), gap(b)) })
	return found
}
