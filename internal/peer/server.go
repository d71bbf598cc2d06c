package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"sheaf/internal/wire"
)

const (
	// maxConnections bounds what a worker spends on others, whoever they are.
	maxConnections = 256
	// idleTime is how long a connection is kept without use.
	idleTime = 5 * time.Second
)

// Source opens a piece of a blob, or returns [fs.ErrNotExist].
type Source func(blob string, piece int) (*io.SectionReader, io.Closer, error)

// Server serves a worker's pieces to those that have a ticket.
type Server struct {
	http     *http.Server
	listener net.Listener
	source   Source
	clock    func() time.Duration
	pin      [sha256.Size]byte
	secret   []byte
}

// Serve takes over a listener. The clock is the one that the worker's reports carry.
func Serve(listener net.Listener, source Source, clock func() time.Duration) (*Server, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	template := &x509.Certificate{} // only its hash counts
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s := &Server{listener: listener, source: source, clock: clock, pin: sha256.Sum256(certificate), secret: []byte(rand.Text())}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/pieces/{piece}", s.piece)
	s.http = &http.Server{
		Handler: routes, ReadTimeout: dialTimeout, WriteTimeout: TicketLife, IdleTimeout: 2 * idleTime, MaxHeaderBytes: 4 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	go func() { _ = s.http.Serve(tls.NewListener(netutil.LimitListener(listener, maxConnections), config)) }() // others then use the server
	return s, nil
}

func (s *Server) piece(w http.ResponseWriter, r *http.Request) {
	ticket, signed := verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), s.secret)
	piece, err := strconv.Atoi(r.PathValue("piece"))
	if !signed || err != nil || s.clock() > ticket.Until || !slices.Contains(ticket.Pieces, piece) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	content, closer, err := s.source(ticket.Blob, piece)
	if err == nil {
		defer closer.Close()
		err = Send(w, r, content)
	}
	if errors.Is(err, fs.ErrNotExist) {
		w.WriteHeader(http.StatusNotFound)
	} else if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// Describe says how to reach the server, given the address from which the worker reaches the grid.
func (s *Server) Describe(own net.IP) wire.Peer {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = own
	}
	return wire.Peer{Address: address.String(), Local: address.IP.IsLoopback(), Subnet: Subnet(address.IP), Pin: s.pin[:], Secret: s.secret}
}

// Close stops serving.
func (s *Server) Close() error { return errors.Join(s.http.Close(), ignoreClosed(s.listener.Close())) }

func ignoreClosed(err error) error {
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// Subnet is the network of one of this machine's addresses, or empty.
func Subnet(own net.IP) string {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.Equal(own) && !own.IsLoopback() {
			return (&net.IPNet{IP: own.Mask(network.Mask), Mask: network.Mask}).String()
		}
	}
	return ""
}
