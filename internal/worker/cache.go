package worker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// cacheLife is how long a blob stays in the cache without being used.
const cacheLife = 24 * time.Hour

// cache holds the inputs that the worker has fetched.
type cache struct {
	store *blob.Store

	mu      sync.Mutex
	entries map[string]*cacheEntry
}

// cacheEntry is locked while its blob is fetched or checked, so that the tasks that
// need it meanwhile wait for the one transfer.
type cacheEntry struct {
	lock chan struct{}
	used time.Time
	// checked is the file as it was when its content last matched its name.
	checked os.FileInfo
}

func (c *cache) entry(id string) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[id] == nil {
		c.entries[id] = &cacheEntry{lock: make(chan struct{}, 1)}
	}
	c.entries[id].used = time.Now()
	return c.entries[id]
}

// cached opens one of an attempt's blobs, which is fetched if it is not in the cache
// or has been tampered with there.
func (w *Worker) cached(a *attempt, id string) (*os.File, error) {
	store, e := w.cache.store, w.cache.entry(id)
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-a.ctx.Done():
		return nil, a.ctx.Err()
	}
	info, err := store.Stat(id)
	if err != nil || e.checked == nil || info.Size() != e.checked.Size() || !info.ModTime().Equal(e.checked.ModTime()) {
		if err != nil || store.Verify(id) != nil {
			fetch := func(write func(io.Writer) error) error { return store.PutAs(id, write) }
			if err := w.download(a, attemptPath(a.id())+"/blobs/"+id, fetch); err != nil {
				return nil, err
			}
		}
		// A time long past, so that a write in the same clock tick shows too.
		if err := store.Touch(id, time.Unix(1e9, 0)); err != nil {
			return nil, err
		}
		if e.checked, err = store.Stat(id); err != nil {
			return nil, err
		}
	}
	return store.Open(id)
}

// commonInputs lists the files that every task of an attempt's job gets.
func (w *Worker) commonInputs(a *attempt) ([]spec.File, error) {
	if a.Run.Inputs == "" {
		return nil, nil
	}
	file, err := w.cached(a, a.Run.Inputs)
	if err != nil {
		return nil, err
	}
	list, err := blob.ReadList(file)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	row, err := list.Row(0)
	if err != nil {
		return nil, err
	}
	return spec.DecodeFiles(row)
}

func attemptPath(id wire.AttemptID) string {
	return "/v1/attempts/" + strconv.FormatUint(uint64(id), 10)
}

// download gives store a function that writes what a route serves. It outlasts the
// server's absence, and ends when the attempt is stopped. If the server does not know
// the attempt, it will either take it up again or stop it.
func (w *Worker) download(a *attempt, route string, store func(write func(io.Writer) error) error) error {
	for {
		err := store(func(to io.Writer) error {
			body, err := w.api.Open(a.ctx, rest.Request{Method: http.MethodGet, Path: route})
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.Copy(to, body)
			return err
		})
		refusal, _ := errors.AsType[*client.Error](err)
		passing := errors.Is(err, rest.ErrUnreachable) || refusal != nil && (refusal.Code == client.CodeNotFound || refusal.Code == client.CodeDiskFull)
		if !passing || !pause(a.ctx, uploadPause) {
			return err
		}
	}
}

// sweepCache removes the blobs that have not been used for cacheLife. Those of an
// earlier run count as used at the start.
func (w *Worker) sweepCache(ctx context.Context) {
	for pause(ctx, time.Hour) {
		c := &w.cache
		c.mu.Lock()
		for id := range c.store.All() {
			if e := c.entries[id]; e == nil && time.Since(w.epoch) > cacheLife || e != nil && len(e.lock) == 0 && time.Since(e.used) > cacheLife {
				delete(c.entries, id)
				_ = c.store.Remove(id) // or else the next sweep does
			}
		}
		c.mu.Unlock()
	}
}
