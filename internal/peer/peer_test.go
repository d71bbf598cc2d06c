package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/wire"
)

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func TestOnlyATicketOpensAPiece(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, err := Serve(listener, func(name string, piece int) (*io.SectionReader, io.Closer, error) {
		if name != "db" {
			return nil, nil, fs.ErrNotExist
		}
		return section([]byte{byte(piece)}), io.NopCloser(nil), nil
	}, func() time.Duration { return time.Hour })
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	at, client := server.Describe(nil), NewClient()
	defer client.Close()
	if !at.Local {
		t.Errorf("%s is offered to other machines", at.Address)
	}
	for name, c := range map[string]struct {
		ticket, problem string
		pin             []byte
	}{
		"in order":        {Ticket{"db", []int{2, 7}, 2 * time.Hour}.Sign(at.Secret), "", at.Pin},
		"evicted":         {Ticket{"gone", []int{7}, 2 * time.Hour}.Sign(at.Secret), "does not exist", at.Pin},
		"no ticket":       {"", "403", at.Pin},
		"another piece":   {Ticket{"db", []int{2}, 2 * time.Hour}.Sign(at.Secret), "403", at.Pin},
		"expired":         {Ticket{"db", []int{7}, time.Minute}.Sign(at.Secret), "403", at.Pin},
		"another's":       {Ticket{"db", []int{7}, 2 * time.Hour}.Sign([]byte("other")), "403", at.Pin},
		"a wrong program": {Ticket{"db", []int{7}, 2 * time.Hour}.Sign(at.Secret), "another program", make([]byte, 32)},
	} {
		var got []byte
		err := client.Fetch(t.Context(), &wire.Grant{Address: at.Address, Pin: c.pin, Ticket: c.ticket}, 7, 1, func(piece []byte, _ int64) error {
			got = bytes.Clone(piece)
			return nil
		})
		if c.problem == "" && (err != nil || !bytes.Equal(got, []byte{7})) || c.problem != "" && (got != nil || err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestPiecesAreCompressedWhereThatPays(t *testing.T) {
	text, noise := bytes.Repeat([]byte("GATTACA and so on\n"), 50_000), make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, c := range map[string]struct {
		data   []byte
		from   string
		packed bool
	}{
		"text": {text, "192.0.2.2:1", true}, "noise": {noise, "192.0.2.2:1", false},
		"text on one machine": {text, "192.0.2.1:1", false}, "nothing": {nil, "192.0.2.2:1", false},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.1")})
		request, answer := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()
		request.RemoteAddr = c.from
		err := errors.Join(Send(answer, request, section(c.data)), Receive(answer.Body, int64(len(c.data)), func(piece []byte, crossed int64) error {
			if !bytes.Equal(piece, c.data) || crossed < int64(len(c.data))/10 != c.packed {
				t.Errorf("%s: %d bytes crossed for %d, and gave %d", name, crossed, len(c.data), len(piece))
			}
			return nil
		}))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := Receive(strings.NewReader("short"), 100, nil); !errors.Is(err, blob.ErrMismatch) {
		t.Errorf("a short answer: %v", err)
	}
}
