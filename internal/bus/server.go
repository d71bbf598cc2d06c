// Package bus carries messages between the server and its workers over NATS,
// which the server embeds.
//
// JetStream, and so the journal, lives in an account that only the server
// enters. Workers are in another, where each may publish on one subject and
// subscribe to one. Nothing is ever sent to a subject that a peer supplied.
package bus

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"sheaf/internal/codec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// Protocol is the TLS application protocol by which the server's one port tells
// the bus from the HTTP API.
const Protocol = "sheaf-bus/1"

const (
	upPrefix   = "up."
	downPrefix = "down."
	// maxPending is how much may wait for one slow worker before it is cut off.
	maxPending = 512 << 20
	// The server's own two users. No worker's name has a space.
	journalUser  = "server journal"
	dispatchUser = "server dispatch"
)

func subject(prefix, worker string) string { return prefix + hex.EncodeToString([]byte(worker)) }

// Server is an embedded NATS server. It listens on no port: connections come
// from Dial.
type Server struct {
	// KeyOf returns the public key that a worker's name is bound to, or "" if it may not connect.
	KeyOf func(worker string) string
	Log   *slog.Logger

	nats              *natsd.Server
	workers           *natsd.Account
	password          string
	journal, dispatch *nats.Conn
	reports           *nats.Subscription
	lag               lagMeter
}

// Start starts NATS with JetStream's files in dir, and returns a connection to
// JetStream's account. A stopped server can be started again. Without a dir there is
// no JetStream, as in a cluster, whose journal is kept elsewhere.
func (s *Server) Start(dir string) (_ *nats.Conn, err error) {
	s.password = rand.Text()
	s.nats, err = natsd.NewServer(&natsd.Options{
		DontListen: true, NoSigs: true, MaxPayload: wire.MaxMessage, MaxPending: maxPending,
		CustomClientAuthentication: (*gate)(s), AlwaysEnableNonce: true, AuthTimeout: 10, WriteDeadline: time.Minute,
		JetStream: dir != "", StoreDir: dir, SyncAlways: true, DisableJetStreamBanner: true,
		// Each worker has two subjects of its own, so a cache of a thousand would only be churned.
		NoSublistCache: true,
		// The default is a share of the space that was free at the start.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 20,
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	log := &logger{log: s.Log}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	if fatal := log.fatal.Load(); fatal != nil {
		return nil, errors.New(*fatal)
	}
	if s.workers, err = s.nats.RegisterAccount("workers"); err != nil {
		return nil, err
	}
	if s.journal, err = s.connect(journalUser); err != nil {
		return nil, err
	}
	log.journal.Store(s.journal)
	s.dispatch, err = s.connect(dispatchUser)
	return s.journal, err
}

func (s *Server) connect(user string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(s.nats), nats.UserInfo(user, s.password), nats.Timeout(time.Minute),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.Log.Warn("bus: " + err.Error()) }))
}

// Stop closes every connection, and JetStream's files.
func (s *Server) Stop() {
	if s.nats == nil {
		return
	}
	for _, conn := range []*nats.Conn{s.dispatch, s.journal} {
		if conn != nil {
			conn.Close()
		}
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// Dial returns a new connection to NATS, which has yet to authenticate.
func (s *Server) Dial() (net.Conn, error) { return s.nats.InProcessConn() }

// Listen calls handle with each worker's messages, one at a time.
func (s *Server) Listen(handle func(worker string, up *wire.Up)) (err error) {
	s.lag = lagMeter{}
	s.reports, err = s.dispatch.Subscribe(upPrefix+"*", func(m *nats.Msg) {
		name, _ := hex.DecodeString(strings.TrimPrefix(m.Subject, upPrefix))
		var up wire.Up
		if err := codec.Unmarshal(m.Data, &up); err != nil {
			s.Log.Warn("a worker sent a message that cannot be read", "worker", string(name), "error", err)
			return
		}
		handle(string(name), &up)
	})
	return errors.Join(err, s.dispatch.Flush())
}

// Send sends a message to a worker. It may be lost, which the link mends.
func (s *Server) Send(worker string, down *wire.Down) {
	for _, part := range split(codec.Marshal(down)) {
		if s.dispatch.Publish(subject(downPrefix, worker), part) != nil {
			return
		}
	}
}

// Disconnect closes a worker's connections. KeyOf must have stopped admitting it.
func (s *Server) Disconnect(worker string) {
	open, err := s.nats.Connz(&natsd.ConnzOptions{Limit: math.MaxInt32})
	if err != nil {
		s.Log.Warn("cannot disconnect a worker", "name", worker, "error", err)
		return
	}
	for _, conn := range open.Conns {
		if conn.Name == worker {
			_ = s.nats.DisconnectClientByID(conn.Cid) // it may be gone already
		}
	}
}

// Subjects lists what is listened to in the workers' account, so that tests can try each.
func (s *Server) Subjects() (subjects []string, err error) {
	all, err := s.nats.Subsz(&natsd.SubszOptions{Subscriptions: true, Account: s.workers.Name, Limit: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	for _, subscription := range all.Subs {
		subjects = append(subjects, subscription.Subject)
	}
	return subjects, nil
}

// gate authenticates connections.
type gate Server

// Check admits the server by its password, and a worker by its signature of the
// connection's nonce.
func (g *gate) Check(c natsd.ClientAuthentication) bool {
	o := c.GetOpts()
	if o.Username == journalUser || o.Username == dispatchUser {
		if subtle.ConstantTimeCompare([]byte(o.Password), []byte(g.password)) != 1 {
			return false
		}
		user := &natsd.User{Username: o.Username, Account: g.workers}
		if o.Username == journalUser {
			user.Account = g.nats.GlobalAccount()
		}
		c.RegisterUser(user)
		return true
	}
	signature, err := base64.RawURLEncoding.DecodeString(o.Sig)
	if err != nil || !signed(g.KeyOf(o.Name), c.GetNonce(), signature) {
		return false
	}
	c.RegisterUser(&natsd.User{Username: o.Name, Account: g.workers, Permissions: &natsd.Permissions{
		Publish:   &natsd.SubjectPermission{Allow: []string{subject(upPrefix, o.Name)}},
		Subscribe: &natsd.SubjectPermission{Allow: []string{subject(downPrefix, o.Name)}},
	}})
	return true
}

// signed checks a signature on a goroutine of its own. That takes a deep stack, which the
// connection's reader would keep.
func signed(key string, nonce, signature []byte) bool {
	verdict := make(chan bool)
	go func() { verdict <- trust.Signed(key, nonce, signature) }()
	return <-verdict
}

// logger passes NATS's complaints on at debug level: whatever matters to users
// also surfaces as an error of Sheaf's.
type logger struct {
	log     *slog.Logger
	fatal   atomic.Pointer[string]
	journal atomic.Pointer[nats.Conn]
}

func (l *logger) Fatalf(format string, v ...any) {
	message := fmt.Sprintf(format, v...)
	l.fatal.Store(&message)
}

// Errorf also ends the journal's connection if JetStream cannot write. JetStream
// says so only here, and would leave the write unanswered until its timeout.
func (l *logger) Errorf(format string, v ...any) {
	message := fmt.Sprintf(format, v...)
	if conn := l.journal.Load(); conn != nil && strings.Contains(message, "critical write error") {
		l.log.Error("nats: " + message)
		go conn.Close()
		return
	}
	l.log.Debug("nats: " + message)
}

func (l *logger) Warnf(format string, v ...any) { l.Errorf(format, v...) }
func (*logger) Noticef(string, ...any)          {}
func (*logger) Debugf(string, ...any)           {}
func (*logger) Tracef(string, ...any)           {}
