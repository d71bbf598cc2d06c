package relay

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// brittle is a connection that breaks after so many bytes, in the middle of whatever it is writing.
type brittle struct {
	net.Conn
	left int
}

func (b *brittle) Write(p []byte) (int, error) {
	n, err := b.Conn.Write(p[:min(len(p), b.left)])
	if b.left -= n; n < len(p) {
		return n, errors.Join(io.ErrShortWrite, b.Close())
	}
	return n, err
}

// pair stands in for the server. Each connection breaks after life bytes in either direction.
func pair(life int) (near, far Connector) {
	conns := make(chan net.Conn)
	near = func(ctx context.Context) (io.ReadWriteCloser, error) {
		a, b := net.Pipe()
		select {
		case conns <- b:
			return &brittle{a, life}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return near, func(ctx context.Context) (io.ReadWriteCloser, error) {
		select {
		case b := <-conns:
			return &brittle{b, life}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func TestNothingIsLostOrRepeatedOverBrokenConnections(t *testing.T) {
	t.Parallel()
	near, far := pair(window + 123_457)
	var served atomic.Int32
	go func() {
		_ = Listen(t.Context(), far, 0, func(l *Link) {
			served.Add(1)
			_, _ = io.Copy(io.MultiWriter(l.Main(), l.Errors()), l.Main())
			l.Main().CloseWrite()
			l.Errors().CloseWrite()
			l.Tell(Exit{Code: 7})
			<-l.Done()
		})
	}()
	data := make([]byte, 3*window)
	rand.Read(data)
	link := Dial(t.Context(), near)
	defer link.Close()
	var stdout, stderr bytes.Buffer
	exit, err := link.Converse(bytes.NewReader(data), &stdout, &stderr)
	if err != nil || exit.Code != 7 || !bytes.Equal(stdout.Bytes(), data) || !bytes.Equal(stderr.Bytes(), data) || served.Load() != 1 {
		t.Errorf("got %v, %v, %d and %d of %d bytes, in %d sessions", exit, err, stdout.Len(), stderr.Len(), len(data), served.Load())
	}
}

func TestFullLaneHoldsItsWriterAndNoOther(t *testing.T) {
	t.Parallel()
	near, far := pair(1 << 40)
	told := make(chan Control)
	go func() {
		_ = Listen(t.Context(), far, 0, func(l *Link) {
			var c Control
			_ = l.Messages().Decode(&c)
			told <- c
		})
	}()
	link := Dial(t.Context(), near)
	if _, err := link.Main().Write(make([]byte, window)); err != nil {
		t.Fatal(err)
	}
	link.Tell(Control{Signal: "SIGINT"})
	if c := <-told; c.Signal != "SIGINT" {
		t.Errorf("got %+v", c)
	}
	if n, err := link.Main().Write([]byte("more")); n != 0 || !errors.Is(err, ErrClosed) {
		t.Errorf("beyond the window, a write gave %d, %v", n, err)
	}
}

func TestLinkEndsWithoutASoundPeer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		frame header
		want  error
	}{
		"gone":          {header{}, ErrGone},
		"no such lane":  {header{Lane: lanes}, errProtocol},
		"a gap":         {header{Offset: 1}, errProtocol},
		"read too much": {header{Taken: [lanes]uint64{1}}, errProtocol},
	} {
		patience := time.Hour
		if errors.Is(c.want, ErrGone) {
			patience = tick
		}
		link := newLink(patience)
		a, b := net.Pipe()
		go func() { _, _ = binary.Write(b, binary.BigEndian, c.frame), b.Close() }()
		link.carry(a)
		if <-link.Done(); !errors.Is(link.Err(), c.want) {
			t.Errorf("%s: got %v", name, link.Err())
		}
	}
}
