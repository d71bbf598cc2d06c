package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"sheaf/internal/trust"
)

// A route whose other end has frozen is closed after about three pings, before what waits for it
// holds up the rest.
const routePing = 2 * time.Second

// embedded is a NATS server in this process. Only its routes are open to the network.
type embedded struct {
	nats         *natsd.Server
	grid, system *nats.Conn
	// dismissed has the servers that NATS is known to have forgotten.
	dismissed map[string]bool
}

func startEmbedded(seat Seat, dir string, charter func() Charter, fail func(error), log *slog.Logger) (_ *embedded, err error) {
	password := rand.Text()
	options, err := natsOptions(seat, dir, charter, password)
	if err != nil {
		return nil, err
	}
	e := &embedded{dismissed: map[string]bool{}}
	if e.nats, err = natsd.NewServer(options); err != nil {
		return nil, err
	}
	starting, failStart := context.WithCancelCause(context.Background())
	defer failStart(nil)
	e.nats.SetLogger(logger{log, func(err error) { failStart(err); fail(err) }}, false, false)
	e.nats.Start()
	for ready := false; !ready && starting.Err() == nil; {
		ready = e.nats.ReadyForConnections(50 * time.Millisecond)
	}
	if err = context.Cause(starting); err == nil {
		e.grid, err = e.connect("grid", password)
	}
	if err == nil {
		e.system, err = e.connect("system", password)
	}
	if err != nil {
		e.stop()
		return nil, err
	}
	return e, nil
}

func natsOptions(seat Seat, dir string, charter func() Charter, password string) (*natsd.Options, error) {
	host, port, err := net.SplitHostPort(seat.RouteListen)
	if err != nil {
		return nil, err
	}
	routes := natsd.ClusterOpts{
		Name: "sheaf-" + seat.Charter.ID, Host: host, Advertise: seat.Self().Route, NoAdvertise: true, PingInterval: routePing, MaxPingsOut: 2, TLSTimeout: 5, AuthTimeout: 6,
	}
	if routes.Port, err = strconv.Atoi(port); err != nil {
		return nil, err
	} else if routes.TLSConfig, err = routeTLS(seat, charter); err != nil {
		return nil, err
	}
	system := natsd.NewAccount("system")
	options := &natsd.Options{
		// NATS opens no route until it listens for clients. Only this process knows their password.
		ServerName: seat.ID, NoSigs: true, Cluster: routes, Host: "127.0.0.1", Port: natsd.RANDOM_PORT,
		Accounts: []*natsd.Account{system}, SystemAccount: system.Name,
		Users:     []*natsd.User{{Username: "grid", Password: password}, {Username: "system", Password: password, Account: system}},
		JetStream: true, StoreDir: dir, SyncAlways: true, DisableJetStreamBanner: true,
		// The default is a share of the space that was free at the start.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 20,
	}
	// Its own is among them, since NATS counts the routes to know how many servers make a majority.
	for _, server := range seat.Charter.Servers {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: server.Route})
	}
	return options, nil
}

// routeTLS has both ends of a route prove that they are servers of the grid, and have not been removed.
func routeTLS(seat Seat, charter func() Charter) (*tls.Config, error) {
	certificate, err := seat.Authority.ClusterCertificate(nil, trust.Signpost{Server: seat.ID})
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, // the pin replaces the system's roots
		VerifyConnection: func(state tls.ConnectionState) error {
			if err := seat.Authority.Pin().Verify(state); err != nil {
				return err
			} else if slices.Contains(charter().Removed, trust.SignpostOf(state).Server) {
				return ErrRemoved
			}
			return nil
		},
	}, err
}

func (e *embedded) connect(user, password string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(e.nats), nats.UserInfo(user, password), nats.Timeout(time.Minute),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
}

func (e *embedded) stop() {
	for _, conn := range []*nats.Conn{e.grid, e.system} {
		if conn != nil {
			conn.Close()
		}
	}
	e.nats.Shutdown()
	e.nats.WaitForShutdown()
}

func (e *embedded) dismiss(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if e.dismissed[id] {
			continue
		}
		// NATS knows a server that it has not met since its own start only by a hash of the name.
		namesake, err := natsd.NewServer(&natsd.Options{ServerName: id, NoSigs: true, DontListen: true})
		if err != nil {
			return err
		}
		request, _ := json.Marshal(natsd.JSApiMetaServerRemoveRequest{Peer: namesake.NodeName()})
		namesake.Shutdown()
		brief, cancel := context.WithTimeout(ctx, lookWithin)
		reply, err := e.system.RequestWithContext(brief, natsd.JSApiRemoveServer, request)
		if cancel(); err != nil {
			return err
		}
		var answer natsd.JSApiMetaServerRemoveResponse
		if err := json.Unmarshal(reply.Data, &answer); err != nil {
			return err
		} else if answer.Error != nil && !natsd.IsNatsErr(answer.Error, natsd.JSClusterServerNotMemberErr) {
			return answer.Error
		}
		e.dismissed[id] = true
	}
	return nil
}

// logger passes NATS's complaints on at debug level, but for those after which it stores nothing
// until it is started again. It says so nowhere else.
type logger struct {
	log  *slog.Logger
	fail func(error)
}

func (l logger) Fatalf(format string, v ...any) { l.fail(fmt.Errorf(format, v...)) }

func (l logger) Errorf(format string, v ...any) {
	message := fmt.Sprintf(format, v...)
	lower := strings.ToLower(message)
	if l.log.Debug("nats: " + message); strings.Contains(lower, "critical write error") || strings.Contains(lower, "will be disabled") {
		l.fail(errors.New(message))
	}
}

func (l logger) Warnf(format string, v ...any)   { l.Errorf(format, v...) }
func (l logger) Noticef(format string, v ...any) { l.log.Debug("nats: " + fmt.Sprintf(format, v...)) }
func (logger) Debugf(string, ...any)             {}
func (logger) Tracef(string, ...any)             {}
