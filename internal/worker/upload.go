package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sheaf/internal/rest"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
)

// packSize is the size at which a pack of logs takes no more.
const packSize = 16 << 20

// deliver hands a result to the state, at once or when its long logs have been
// uploaded. The caller holds mu.
func (w *Worker) deliver(now time.Duration, e *entry) {
	if e.filed() == 0 {
		w.state.Finished(now, e.Result)
		return
	}
	w.toUpload = append(w.toUpload, e)
	signal(w.uploads)
}

// upload sends long logs to the server, packing all of a job's that are waiting into
// one blob. It starts with random bytes, so that it is that job's alone and can be
// deleted with it.
func (w *Worker) upload(ctx context.Context) {
	complaint := ""
	for ctx.Err() == nil {
		pack, size := w.nextPack()
		if len(pack) == 0 {
			select {
			case <-w.uploads:
			case <-ctx.Done():
			}
			continue
		}
		results, err := w.uploadPack(ctx, pack, size)
		if err != nil {
			if !errors.Is(err, rest.ErrUnreachable) && ctx.Err() == nil && complaint == "" {
				complaint = err.Error()
				w.config.Log.Warn("cannot deliver a task's output; still trying", "error", err)
			}
			w.update(func(time.Duration) { // so that one that is refused holds up no other
				if len(w.toUpload) > 0 {
					w.toUpload = append(w.toUpload[1:], w.toUpload[0])
				}
			})
			wait.For(ctx, retryPause)
			continue
		}
		complaint = ""
		w.update(func(now time.Duration) {
			for _, result := range results {
				w.packed(now, result)
			}
		})
	}
}

// packed finishes an attempt, if it is still waiting for its upload. The caller holds mu.
func (w *Worker) packed(now time.Duration, result wire.Result) {
	if i := slices.IndexFunc(w.toUpload, func(e *entry) bool { return e.Result.Attempt == result.Attempt }); i >= 0 {
		w.toUpload = slices.Delete(w.toUpload, i, i+1)
		w.state.Finished(now, result)
	}
}

// abandon gives up the uploads of an attempt that has been killed, so that a server
// that refuses them cannot keep its task from being cancelled. The caller holds mu.
func (w *Worker) abandon(now time.Duration, id wire.AttemptID) {
	if a := w.attempts[id]; a != nil && a.saver != nil {
		a.saver.stop()
	}
	w.packed(now, wire.Result{Attempt: id, Outcome: wire.Killed})
}

func (w *Worker) nextPack() (pack []*entry, size int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.toUpload {
		if size < packSize && e.Job == w.toUpload[0].Job && !w.closed {
			pack, size = append(pack, e), size+e.filed()
		}
	}
	return pack, size
}

// uploadPack returns the results that are settled: all, with their blob named, or
// one whose logs could not be read.
func (w *Worker) uploadPack(ctx context.Context, pack []*entry, size int64) ([]wire.Result, error) {
	body, pipe := io.Pipe()
	nonce := rand.Text()
	spoiled := make(chan []wire.Result, 1)
	go func() {
		defer close(spoiled)
		for _, e := range pack {
			if err := w.spool.copyFiles(pipe, e); err != nil {
				if errors.Is(err, errSpoiled) {
					spoiled <- []wire.Result{{Attempt: e.Result.Attempt, Outcome: wire.WorkerError, Error: err.Error()}}
				}
				pipe.CloseWithError(err)
				return
			}
		}
		_ = pipe.Close()
	}()
	answer, err := rest.Call[struct{ Blob string }](ctx, w.api, rest.Request{
		Method: http.MethodPost, Path: "/v1/blobs", Query: url.Values{"size": {strconv.FormatInt(int64(len(nonce))+size, 10)}},
		Body: io.MultiReader(strings.NewReader(nonce), body),
	})
	_ = body.Close()
	if results := <-spoiled; results != nil {
		return results, nil
	} else if err != nil {
		return nil, err
	}
	results, offset := make([]wire.Result, len(pack)), int64(len(nonce))
	for i, e := range pack {
		results[i] = e.Result
		for _, log := range results[i].Streams() {
			if log.Size > 0 {
				log.Blob, log.Offset, offset = answer.Blob, offset, offset+log.Size
			}
		}
	}
	return results, nil
}
