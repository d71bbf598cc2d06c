package worker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
)

// This file makes requests to the server about attempts.

// retryPause is the time between the tries of a transfer.
const retryPause = 500 * time.Millisecond

func (w *Worker) fetchBlob(ctx context.Context, a *attempt, name string) (data []byte, err error) {
	err = w.download(ctx, rest.Request{Method: http.MethodGet, Path: attemptPath(a.id()) + "/blobs/" + name}, func(body io.Reader) error {
		data, err = io.ReadAll(body)
		return err
	})
	return data, err
}

func attemptPath(id wire.AttemptID) string {
	return "/v1/attempts/" + strconv.FormatUint(uint64(id), 10)
}

func pieceRequest(id wire.AttemptID, name string, piece int) rest.Request {
	return rest.Request{Method: http.MethodGet, Path: attemptPath(id) + "/blobs/" + name + "/" + strconv.Itoa(piece)}
}

func (w *Worker) request(ctx context.Context, r rest.Request, read func(io.Reader) error) error {
	body, err := w.api.Open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	return read(body)
}

// download is request, but outlasts the server's absence.
func (w *Worker) download(ctx context.Context, r rest.Request, read func(io.Reader) error) error {
	for {
		if err := w.request(ctx, r, read); !passing(err) {
			return err
		} else if !wait.For(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

// passing reports whether a request about an attempt should be made again. If the server does not
// know the attempt, it will either take it up again or stop it.
func passing(err error) bool {
	code := refusal.Code(err)
	return errors.Is(err, rest.ErrUnreachable) || code == client.CodeNotFound || code == client.CodeDiskFull
}
