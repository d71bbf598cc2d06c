package peer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"sheaf/internal/wire"
)

const (
	// dialTimeout bounds connecting to a worker, with the handshake.
	dialTimeout = 3 * time.Second
	// A worker has stalled when a piece takes stallFactor times what pieces lately have, from any
	// source, and at least leastStall.
	stallFactor = 8
	leastStall  = 5 * time.Second
)

// Client fetches pieces from other workers. It is safe for concurrent use.
type Client struct {
	transport *http.Transport

	mu    sync.Mutex
	usual time.Duration
}

type grantKey struct{}

// NewClient returns a client with no connections.
func NewClient() *Client {
	return &Client{transport: &http.Transport{
		DialTLSContext: dial, DisableCompression: true, IdleConnTimeout: idleTime, MaxIdleConns: 32, MaxIdleConnsPerHost: 6,
		MaxResponseHeaderBytes: 4 << 10,
	}}
}

func dial(ctx context.Context, _, _ string) (net.Conn, error) {
	grant := ctx.Value(grantKey{}).(*wire.Grant)
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{
		MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, // the pin replaces the system's roots
		VerifyConnection: func(state tls.ConnectionState) error {
			if pin := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(pin[:], grant.Pin) {
				return errors.New("another program answers at its address")
			}
			return nil
		},
	}}
	return dialer.DialContext(ctx, "tcp", grant.Address)
}

// Note takes in how long a piece took.
func (c *Client) Note(took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usual += (took - c.usual) / 8
}

// Fetch is [Receive] for one of a grant's pieces. It returns [fs.ErrNotExist] if the source does not have it.
func (c *Client) Fetch(ctx context.Context, grant *wire.Grant, piece int, size int64, keep Sink) error {
	c.mu.Lock()
	patience := max(stallFactor*c.usual, leastStall)
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, grantKey{}, grant), patience)
	defer cancel()
	// Connections are kept by the pin, so that one is never used for another worker.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+hex.EncodeToString(grant.Pin)+"/v1/pieces/"+strconv.Itoa(piece), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+grant.Ticket)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return Receive(response.Body, size, keep)
	case http.StatusNotFound:
		return fs.ErrNotExist
	}
	return fmt.Errorf("it answered %d", response.StatusCode)
}

// Close releases idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
