package worker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/internal/blob"
	"sheaf/internal/cache"
	"sheaf/internal/peer"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file brings an attempt's inputs into the cache.

const (
	// So many contents of an attempt are asked for at once.
	wantsAtOnce = 128
	// So many queued attempts fetch ahead at once.
	aheadAtOnce = 2
	// wantAgain is how often a want is repeated, which mends any error in the server's picture.
	wantAgain = 10 * time.Second
	// A wait for inputs that were there already is recorded from leastWait on.
	leastWait = 50 * time.Millisecond
)

// inputs are an attempt's files, and their space in the cache.
type inputs struct {
	// The bundled files are read-only.
	copied, bundled []spec.File
	claim           *cache.Claim
	entries         map[string]*cache.Entry
}

// tally counts the bytes that were fetched for an attempt.
type tally struct{ fromServer, fromPeers atomic.Int64 }

// transfer is what it took to get an attempt's inputs, or nil if nothing was fetched for it.
func (a *attempt) transfer() *wire.Transfer {
	t := wire.Transfer{FromServer: a.fetched.fromServer.Load(), FromPeers: a.fetched.fromPeers.Load(), Wait: a.waited}
	if t.FromServer+t.FromPeers == 0 && t.Wait < leastWait {
		return nil
	}
	return &t
}

// bulk is the space that an attempt's inputs take.
func (a *attempt) bulk() spec.Bulk { return a.Run.Bulk.With(spec.OwnSize(a.Inputs)) }

// stage returns once all of an attempt's inputs are in the cache. The caller ends their claim.
func (w *Worker) stage(ctx context.Context, a *attempt, ahead bool) (*inputs, error) {
	in := &inputs{entries: map[string]*cache.Entry{}}
	for _, list := range a.Run.CommonLists() {
		files, err := w.readList(ctx, a, list)
		if err != nil {
			return nil, err
		}
		if list == a.Run.Inputs || list == a.Run.Upstream {
			in.copied = append(in.copied, files...)
		} else {
			in.bundled = append(in.bundled, files...)
		}
	}
	in.copied = append(in.copied, a.Inputs...)
	var copies int64
	if bulk := spec.CommonBulk(in.copied, in.bundled); !ahead {
		copies = bulk.Disk - bulk.Cache
	}
	var err error
	all := slices.Concat(in.copied, in.bundled)
	if in.claim, err = w.cache.Claim(ctx, spec.Contents(all), copies, ahead); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(wantsAtOnce)
	for _, e := range in.claim.Entries {
		in.entries[e.Blob] = e
		group.Go(func() error {
			err := w.fill(ctx, a, e)
			if errors.Is(err, fs.ErrNotExist) { // somebody has cleared the cache meanwhile
				err = w.fill(ctx, a, e)
			}
			if errors.Is(err, context.Canceled) {
				return err
			} else if err != nil {
				return inputError(all[slices.IndexFunc(all, func(f spec.File) bool { return f.Content.Blob == e.Blob })], err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		in.claim.Release()
		return nil, err
	}
	return in, nil
}

func (w *Worker) readList(ctx context.Context, a *attempt, name string) ([]spec.File, error) {
	data, err := w.cache.Read(name, func() ([]byte, error) { return w.fetchBlob(ctx, a, name) })
	if err != nil {
		return nil, err
	}
	list, err := blob.ParseList(name, data)
	if err != nil {
		return nil, err
	}
	row, err := list.Row(0)
	if err != nil {
		return nil, err
	}
	return spec.DecodeFiles(row)
}

// fill waits until an entry is whole. The server says where to get the pieces of notable content.
func (w *Worker) fill(ctx context.Context, a *attempt, e *cache.Entry) error {
	if err := w.examine(ctx, a, e); err != nil {
		return err
	}
	for over, outcome := e.Arrival(); ; {
		select {
		case <-over:
			return outcome()
		default:
		}
		var relinked <-chan struct{}
		w.update(func(time.Duration) {
			w.state.Want(wire.Want{Attempt: a.id(), Content: e.Content, Have: e.Have()})
			relinked = w.relinked
		})
		select {
		case <-over:
		case <-relinked:
		case <-time.After(wantAgain):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *Worker) examine(ctx context.Context, a *attempt, e *cache.Entry) error {
	return e.Prepare(ctx, func() (data []byte, err error) {
		if e.Segments > 0 {
			return w.fetchBlob(ctx, a, e.Blob)
		}
		err = w.download(ctx, pieceRequest(a.id(), e.Blob, 0), func(body io.Reader) error {
			return peer.Receive(body, e.Size, func(piece []byte, crossed int64) error {
				data = slices.Clone(piece)
				a.fetched.fromServer.Add(crossed)
				return nil
			})
		})
		return data, err
	})
}

// fetchAhead brings a queued attempt's inputs into the cache, and keeps them there until it has
// claimed them itself. What goes wrong here will again then, when it can be reported.
func (w *Worker) fetchAhead(a *attempt) {
	if w.ahead.Acquire(a.early, 1) != nil {
		return
	}
	in, err := w.stage(a.early, a, true)
	if w.ahead.Release(1); err != nil {
		return
	}
	defer in.claim.Release()
	in.claim.Soften()
	if in.notable() {
		w.update(func(now time.Duration) { w.state.FetchedAhead(now, a.id()) })
	}
	<-a.early.Done()
}

func (in *inputs) notable() bool {
	return slices.ContainsFunc(in.claim.Entries, func(e *cache.Entry) bool { return e.Size >= spec.Notable })
}
