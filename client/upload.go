package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/internal/blob"
	"sheaf/internal/rest"
	"sheaf/internal/squeeze"
)

const (
	// askBlobs is how many blobs one request asks about.
	askBlobs = 10_000
	// So many blobs are read, or sent, at once. Each takes memory for up to two segments.
	readers = 4
	senders = 6
	// outageTime is how long an upload goes on trying without getting any further.
	outageTime = time.Minute
	// maxRounds bounds how often it starts over because the server removed blobs meanwhile.
	maxRounds = 5
)

// Progress is how far an upload has come, in bytes. All files are read first, and then what the
// server lacks is sent.
type Progress struct {
	// Total is the size of the files, of which Read have been read.
	Total, Read int64
	// Missing is what the server has been found to lack, of which Sent have arrived.
	Missing, Sent int64
	// Compressed is what Sent came to on the network.
	Compressed int64
	// Waiting is set while the server cannot be reached.
	Waiting bool
}

// upload brings the files of a layout to the server.
type upload struct {
	layout
	client *Client
	report func(Progress)

	mu       sync.Mutex
	progress Progress
	// stored has the blobs that the server is known to have.
	stored map[string]bool
}

func (u *upload) update(change func(*Progress)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if change(&u.progress); u.report != nil {
		u.report(u.progress)
	}
}

// run reads the files, sends what the server lacks, and stores a list of inputs for each set of
// rows. Then it calls use with the lists' names, which are empty for sets without rows.
//
// Nothing holds a blob at the server until use has succeeded. If one is removed before that, with
// the last job or bundle that had it, the server says so and the upload goes round again.
func (u *upload) run(ctx context.Context, sets [][][]*local, use func(lists []string) error) error {
	if err := u.read(ctx); err != nil {
		return err
	}
	lists := make([]string, len(sets))
	for round := 1; ; round++ {
		u.stored = map[string]bool{}
		err := u.persist(ctx, func() error {
			err := u.sendBlobs(ctx)
			if err == nil {
				err = u.sendSegmentLists(ctx)
			}
			for i, rows := range sets {
				if err == nil && len(rows) > 0 {
					lists[i], err = uploadWritten(ctx, u.client, "/v1/inputs", func(out *bufio.Writer) { writeRows(out, rows) })
				}
			}
			return err
		})
		if err == nil {
			err = use(lists)
		}
		if !hasCode(err, CodeMissing) || round == maxRounds {
			return err
		}
	}
}

func hasCode(err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// writeRows writes an array of files on each line. It encodes a file at a time, since one line
// may take tens of megabytes.
func writeRows(out *bufio.Writer, rows [][]*local) {
	for _, row := range rows {
		_ = out.WriteByte('[')
		for i, f := range row {
			if i > 0 {
				_ = out.WriteByte(',')
			}
			data, _ := json.Marshal(f.listed()) // every file has an encoding
			_, _ = out.Write(data)
		}
		if _, err := out.WriteString("]\n"); err != nil {
			return
		}
	}
}

// persist repeats a step while the server cannot be reached.
func (u *upload) persist(ctx context.Context, step func() error) error {
	var deadline time.Time
	for {
		known := len(u.stored)
		err := step()
		if deadline.IsZero() || len(u.stored) > known {
			deadline = time.Now().Add(outageTime)
		}
		waiting := errors.Is(err, ErrUnreachable) && time.Now().Before(deadline)
		if u.update(func(p *Progress) { p.Waiting = waiting }); !waiting {
			return err
		}
		pause(ctx)
	}
}

// scratch is the memory that one goroutine uses again and again.
type scratch struct{ data, packed []byte }

// inParallel begins no more items once one has failed, and lets those under way finish.
func inParallel[T any](ctx context.Context, width int, items []T, do func(T, *scratch) error) error {
	group, going := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(width, len(items)) {
		group.Go(func() (err error) {
			var s scratch
			for i := next.Add(1); i <= int64(len(items)) && err == nil; i = next.Add(1) {
				if err = going.Err(); err == nil {
					err = do(items[i-1], &s)
				}
			}
			return err
		})
	}
	return group.Wait()
}

// read gives every piece its name.
func (u *upload) read(ctx context.Context) error {
	u.update(func(p *Progress) { p.Total = u.size })
	report := func(size int64) { u.update(func(p *Progress) { p.Read += size }) }
	err := inParallel(ctx, readers, u.pieces, func(p *piece, s *scratch) (err error) {
		if s.data, err = u.load(p, s.data); err == nil {
			p.blob = blob.Name(s.data)
			report(p.size)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = inParallel(ctx, readers, u.large, func(f *local, _ *scratch) error { return u.split(ctx, f, report) })
	for _, f := range u.large {
		u.pieces = append(u.pieces, f.segments.pieces...)
	}
	return err
}

// missing returns a piece for each blob that the server lacks.
func (u *upload) missing(ctx context.Context) (pieces []*piece, err error) {
	var ids []string
	byBlob := map[string]*piece{}
	for _, p := range u.pieces {
		if !u.stored[p.blob] && byBlob[p.blob] == nil {
			byBlob[p.blob], ids = p, append(ids, p.blob)
		}
	}
	for asked := range slices.Chunk(ids, askBlobs) {
		answer, err := rest.Call[[]string](ctx, u.client.api, rest.Request{Method: http.MethodPost, Path: "/v1/blobs/missing", JSON: asked})
		if err != nil {
			return nil, err
		}
		for _, id := range asked {
			u.stored[id] = true
		}
		for _, id := range *answer {
			if p := byBlob[id]; p != nil {
				delete(u.stored, id)
				pieces = append(pieces, p)
			}
		}
	}
	return pieces, nil
}

func (u *upload) sendBlobs(ctx context.Context) error {
	pieces, err := u.missing(ctx)
	if err != nil {
		return err
	}
	u.update(func(p *Progress) {
		p.Missing, p.Waiting = p.Sent, p.Waiting && len(pieces) == 0
		for _, piece := range pieces {
			p.Missing += piece.size
		}
	})
	return inParallel(ctx, senders, pieces, func(p *piece, s *scratch) error { return u.sendBlob(ctx, p, s) })
}

func (u *upload) sendBlob(ctx context.Context, p *piece, s *scratch) (err error) {
	if s.data, err = u.load(p, s.data); err != nil {
		return err
	}
	body := s.data
	request := rest.Request{Method: http.MethodPut, Path: "/v1/blobs/" + p.blob, Query: url.Values{"size": {strconv.FormatInt(p.size, 10)}}}
	if u.client.api.Remote() {
		if packed := squeeze.Pack(s.data, s.packed); packed != nil {
			body, s.packed, request.Encoding = packed, packed, squeeze.Encoding
		}
	}
	request.Body = bytes.NewReader(body)
	_, err = rest.Call[struct{}](ctx, u.client.api, request)
	switch {
	case err == nil:
		u.update(func(progress *Progress) {
			u.stored[p.blob] = true
			progress.Sent += p.size
			progress.Compressed += int64(len(body))
		})
	case !hasCode(err, CodeInvalid) || blob.Name(s.data) == p.blob:
	case len(p.files) == 1: // a change that left its size and time as they were
		return changed(p.files[0].source)
	default:
		return changed("a file from " + p.files[0].source + " to " + p.files[len(p.files)-1].source)
	}
	return err
}

func (u *upload) sendSegmentLists(ctx context.Context) error {
	type line struct {
		Blob string `json:"blob"`
		Size int64  `json:"size"`
	}
	return inParallel(ctx, senders, u.large, func(f *local, _ *scratch) (err error) {
		f.segments.list, err = uploadLines(ctx, u.client, "/v1/segments", func(yield func(line) bool) {
			for _, p := range f.segments.pieces {
				if !yield(line{p.blob, p.size}) {
					return
				}
			}
		})
		return err
	})
}
