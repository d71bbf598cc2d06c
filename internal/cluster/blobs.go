package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/internal/blob"
	"sheaf/internal/replica"
)

// Blobs is a cluster's blobs, as one server lists them. It is a [blob.Remote].
type Blobs struct {
	stream *replica.Stream
	life   context.Context
	room   chan struct{}

	// fence is the sequence number of this server's, and 0 if it only reads.
	fence   uint64
	fencing sync.Mutex
	survey  *survey

	mu     sync.Mutex
	index  map[string]edition
	doomed []string // prefixes
	wake   chan struct{}
}

// ViewBlobs is for a server that only reads a few blobs, until life ends. It lists none.
func ViewBlobs(life context.Context, stream *replica.Stream) *Blobs { return newBlobs(life, stream) }

// TakeBlobs fences off the leaders of earlier terms, and lists the blobs. They can be used until life
// ends. If a later term begins, or they cannot be removed, fail is told.
func TakeBlobs(life context.Context, stream *replica.Stream, term uint64, fail func(error)) (*Blobs, error) {
	b := newBlobs(life, stream)
	if err := b.raiseFence(term); err != nil {
		return nil, err
	}
	b.survey = newSurvey(b)
	if _, err := b.survey.list(); err != nil {
		return nil, err
	}
	go b.survey.later()
	go func() { fail(b.removeDoomed()) }()
	return b, nil
}

func newBlobs(life context.Context, stream *replica.Stream) *Blobs {
	return &Blobs{stream: stream, life: life, room: make(chan struct{}, piecesInAll), index: map[string]edition{}, wake: make(chan struct{}, 1)}
}

func (b *Blobs) raiseFence(term uint64) error {
	for {
		last, err := b.stream.Last(b.life, fenceSubject)
		if err != nil && !errors.Is(err, replica.ErrNoMessage) {
			return err
		} else if found, _ := strconv.ParseUint(string(last.Data), 10, 64); found > term {
			return replica.ErrOvertaken
		}
		b.fence, err = b.stream.Publish(b.life, fenceSubject, strconv.AppendUint(nil, term, 10), b.stream.AfterOn(fenceSubject, last.Seq))
		if !errors.Is(err, replica.ErrOvertaken) {
			return err
		}
	}
}

func (b *Blobs) publishFenced(subject string, data []byte) error {
	b.fencing.Lock()
	defer b.fencing.Unlock()
	_, err := b.stream.Publish(b.life, subject, data, b.stream.AfterOn(fenceSubject, b.fence))
	return err
}

// Put stores a blob on most replicas.
func (b *Blobs) Put(id string, content io.ReaderAt, size int64) error {
	now := time.Now()
	if b.Touch(id, now) == nil {
		return nil
	}
	e := edition{prefix: stem(id) + "." + rand.Text()[:12], detail: fmt.Sprint(size, "-", now.Unix()), size: size, touched: now}
	b.survey.own(e)
	err := b.putPieces(e, content)
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, twice := b.index[id]; err != nil || twice {
		b.doom(e)
	} else {
		b.index[id] = e
	}
	return err
}

// putPieces stores the first piece before the others, since it is by that one that an unfinished
// edition is found.
func (b *Blobs) putPieces(e edition, content io.ReaderAt) error {
	last := e.pieces() - 1
	put := func(piece int64) error {
		b.room <- struct{}{}
		defer func() { <-b.room }()
		data := make([]byte, e.length(piece))
		if n, err := content.ReadAt(data, piece*pieceSize); n < len(data) {
			return err
		} else if piece == last && last > 0 {
			return b.publishFenced(e.subject(piece), data)
		}
		_, err := b.stream.Publish(b.life, e.subject(piece), data)
		return err
	}
	if err := put(0); err != nil || last == 0 {
		return err
	}
	middle, failed := errgroup.WithContext(b.life)
	middle.SetLimit(piecesAtOnce)
	for piece := int64(1); piece < last && failed.Err() == nil; piece++ {
		middle.Go(func() error { return put(piece) })
	}
	if err := cmp.Or(middle.Wait(), context.Cause(b.life)); err != nil {
		return err
	}
	return put(last)
}

// Get writes a blob's content.
func (b *Blobs) Get(id string, to io.Writer) error {
	e, err := b.locate(id)
	for piece := int64(0); err == nil && piece < e.pieces(); piece++ {
		var data []byte
		if data, err = b.getPiece(id, e, piece); err == nil {
			_, err = to.Write(data)
		}
	}
	return err
}

// locate is find for a blob that ought to be there.
func (b *Blobs) locate(id string) (edition, error) {
	if b.fence == 0 {
		m, err := b.stream.Last(b.life, stem(id)+".*.whole.*")
		if errors.Is(err, replica.ErrNoMessage) {
			err = missing(id)
		}
		_, e := parseSubject(m.Subject)
		return e, err
	} else if e, err := b.find(id); err == nil {
		return e, nil
	} else if err := b.Settle(); err != nil {
		return edition{}, err
	}
	return b.find(id)
}

// Settle returns once the list of blobs has all that any replica has.
func (b *Blobs) Settle() error { return b.survey.complete() }

func (b *Blobs) getPiece(id string, e edition, piece int64) ([]byte, error) {
	m, err := b.stream.LastNearby(b.life, e.subject(piece))
	if err == nil && int64(len(m.Data)) == e.length(piece) {
		return m.Data, nil
	}
	whole, err := b.stream.FromAnyReplica(b.life, func() (_ bool, err error) {
		if m, err = b.stream.Last(b.life, e.subject(piece)); !errors.Is(err, replica.ErrNoMessage) {
			return int64(len(m.Data)) == e.length(piece), err
		} else if now, _ := b.find(id); b.fence == 0 || now.prefix != e.prefix {
			return false, missing(id) // it has been removed, which is no reason to disturb the stream
		}
		return false, nil
	})
	if err == nil && !whole {
		err = fmt.Errorf("the blob %s is damaged on every replica that is up: %w", id, blob.ErrMismatch)
	}
	return m.Data, err
}

func missing(id string) error {
	return fmt.Errorf("the cluster has no blob %s: %w", id, fs.ErrNotExist)
}

func (b *Blobs) find(id string) (edition, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e, ok := b.index[id]; ok {
		return e, nil
	}
	return edition{}, missing(id)
}

// Stat describes a blob.
func (b *Blobs) Stat(id string) (blob.Info, error) { return b.find(id) }

// Touch lasts as long as this server leads. A blob that a successor takes for an orphan too soon is
// asked for again.
func (b *Blobs) Touch(id string, t time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, ok := b.index[id]
	if !ok {
		return missing(id)
	}
	e.touched = t
	b.index[id] = e
	return nil
}

// Names lists the blobs.
func (b *Blobs) Names() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.index))
}

// Remove forgets a blob at once, and frees its space soon.
func (b *Blobs) Remove(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e, ok := b.index[id]; ok {
		delete(b.index, id)
		b.doom(e)
	}
}

func (b *Blobs) doom(e edition) {
	b.doomed = append(b.doomed, e.prefix)
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *Blobs) removeDoomed() error {
	for {
		b.mu.Lock()
		doomed := b.doomed
		b.doomed = nil
		b.mu.Unlock()
		for _, prefix := range doomed {
			if err := b.publishFenced(prefix+".drop.0", nil); err != nil {
				return fmt.Errorf("removing a blob: %w", err)
			} else if err := b.stream.Purge(b.life, prefix+".>", 0); err != nil {
				return fmt.Errorf("removing a blob: %w", err)
			}
		}
		select {
		case <-b.life.Done():
			return context.Cause(b.life)
		case <-b.wake:
		}
	}
}
