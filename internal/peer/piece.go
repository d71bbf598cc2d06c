// Package peer moves pieces of content between workers, over TLS. It also has the form in which
// the server sends them.
package peer

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"sheaf/internal/blob"
	"sheaf/internal/squeeze"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func buffer(size int64) *bytes.Buffer {
	b := buffers.Get().(*bytes.Buffer)
	b.Reset()
	b.Grow(int(size) + bytes.MinRead)
	return b
}

// Send answers a request with a piece. An answer that is shorter than its piece is compressed.
func Send(w http.ResponseWriter, r *http.Request, piece *io.SectionReader) error {
	var body io.Reader = piece
	size := piece.Size()
	if leavesMachine(r) && squeeze.Promising(piece) {
		raw, packed := buffer(size), buffer(size)
		defer buffers.Put(packed)
		_, err := raw.ReadFrom(piece)
		data := squeeze.Pack(raw.Bytes(), packed.AvailableBuffer())
		if buffers.Put(raw); err != nil {
			return err
		}
		if body = io.NewSectionReader(piece, 0, size); data != nil {
			body, size = bytes.NewReader(data), int64(len(data))
		}
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, body) // the receiver sees that it is cut short
	return nil
}

func leavesMachine(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	remote, err := net.ResolveTCPAddr("tcp", r.RemoteAddr)
	return err == nil && squeeze.Remote(local, remote)
}

// Sink is lent a piece, and told how many bytes crossed the network for it.
type Sink func(piece []byte, crossed int64) error

// Receive reads what Send wrote for a piece of some size. It returns [blob.ErrMismatch] if that
// cannot be the piece.
func Receive(body io.Reader, size int64, keep Sink) error {
	received := buffer(size)
	defer buffers.Put(received)
	n, err := received.ReadFrom(io.LimitReader(body, size+1))
	if err != nil {
		return err
	}
	data := received.Bytes()
	if n < size {
		unpacked := buffer(size)
		defer buffers.Put(unpacked)
		if data, err = squeeze.Unpack(data, unpacked.AvailableBuffer()); err != nil {
			return errors.Join(blob.ErrMismatch, err)
		}
	}
	return keep(data, n)
}
