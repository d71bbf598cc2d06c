// Package broker matches users with the grids of other sites. It has the broker's server, its client,
// and the process that publishes a grid as a provider. Package market makes the decisions.
//
// A broker has an authority and tokens of its own. It holds no credential and no address of any grid:
// it names a grid by its pin, and the user submits there with a login that they already have.
package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"sheaf/internal/broker/market"
	"sheaf/internal/disk"
	"sheaf/internal/reach"
)

const (
	defaultListen  = "127.0.0.1:0"
	maxConnections = 4096
	// tick is how often leases are checked.
	tick = time.Second
)

// Config says how to start a broker. What is not set is as it was last time.
type Config struct {
	Dir       string
	Listen    string
	Advertise []string
	// With SetMaxCost, MaxCost is the most that an application may cost, or nil for no limit.
	SetMaxCost bool
	MaxCost    *float64
	Log        *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	dir       string
	log       *slog.Logger
	lock      io.Closer
	listener  net.Listener
	addresses []string
	// stopping is closed when the broker begins to stop.
	stopping chan struct{}

	mu       sync.Mutex // guards the rest
	identity identity
	market   *market.Market
	limiters map[string]*rate.Limiter
	// states has each provider's as last logged: whether it is alive.
	states map[string]bool
	// news is closed, and replaced, when a request that waits may have its answer.
	news chan struct{}
}

// Open claims a broker's directory and its port. [Broker.Serve] must follow.
func Open(ctx context.Context, config Config) (_ *Broker, err error) {
	b := &Broker{
		dir: config.Dir, log: config.Log, stopping: make(chan struct{}), news: make(chan struct{}),
		limiters: map[string]*rate.Limiter{}, states: map[string]bool{},
	}
	if b.lock, err = disk.Lock(b.dir); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("a broker is already running on %s: stop it first, or use another SHEAF_HOME", b.dir)
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.Close()
		}
	}()
	if b.identity, err = loadIdentity(b.dir); err != nil {
		return nil, err
	}
	tables, err := loadTables(b.dir)
	if err != nil {
		return nil, err
	}
	if config.SetMaxCost {
		b.identity.MaxCost = config.MaxCost
	}
	b.market = market.New(time.Now(), tables, b.identity.MaxCost)
	for _, p := range tables.Providers {
		b.states[p.Name] = true
	}
	if err := b.listen(ctx, config); err != nil {
		return nil, err
	}
	return b, b.identity.save(b.dir)
}

// Close releases the directory and the port.
func (b *Broker) Close() {
	if b.listener != nil {
		_ = b.listener.Close() // Serve may have
	}
	_ = b.lock.Close()
}

func (b *Broker) listen(ctx context.Context, config Config) error {
	id := &b.identity
	address := cmp.Or(config.Listen, id.Listen, defaultListen)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	lastHost, lastPort, _ := net.SplitHostPort(id.Listen)
	if port == "0" && lastPort != "" { // the tokens that are out have that port
		address = net.JoinHostPort(host, lastPort)
	}
	if len(config.Advertise) > 0 || host != lastHost {
		id.Advertise = config.Advertise
	}
	certificate, err := id.Authority.ServerCertificate(nil)
	if err != nil {
		return fmt.Errorf("the authority in %s is damaged: %w", b.dir, err)
	}
	plain, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	b.listener = tls.NewListener(netutil.LimitListener(plain, maxConnections), &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13, NextProtos: []string{"http/1.1"},
	})
	_, port, _ = net.SplitHostPort(plain.Addr().String())
	id.Listen = net.JoinHostPort(host, port)
	b.addresses = reach.Advertised(id.Advertise, host, port)
	return nil
}

// Settings returns where the broker listens, the addresses in its tokens, and its cost limit or nil.
func (b *Broker) Settings() (listen string, addresses []string, maxCost *float64) {
	return b.identity.Listen, b.addresses, b.identity.MaxCost
}

// Serve answers requests until ctx ends.
func (b *Broker) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler: b.routes(), MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(b.log.Handler(), slog.LevelDebug),
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(b.listener) }()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			b.mu.Lock()
			b.advance()
			b.mu.Unlock()
		case err := <-failed:
			return err
		case <-ctx.Done():
			close(b.stopping)
			briefly, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer stop()
			_ = server.Shutdown(briefly) // whatever is left is cut off
			return server.Close()
		}
	}
}

// advance follows every change of the market. The tables are on disk before anybody is told of it.
func (b *Broker) advance() {
	news := b.market.Advance(time.Now())
	if tables, changed := b.market.Unsaved(); changed {
		if err := saveTables(b.dir, tables); err != nil {
			b.log.Warn("cannot save the tables, so a restart would lose their latest changes", "error", err)
		}
		b.logProviders()
	}
	if news {
		b.announce()
	}
}

// announce wakes the requests that wait.
func (b *Broker) announce() {
	close(b.news)
	b.news = make(chan struct{})
}

func (b *Broker) logProviders() {
	states := map[string]bool{}
	for _, p := range b.market.Providers() {
		alive := p.Reason == ""
		if states[p.Name] = alive; alive && !b.states[p.Name] {
			b.log.Info("provider joined", "name", p.Name, "cpus", p.CPUs, "price", market.Amount(p.Price))
		} else if !alive && b.states[p.Name] {
			b.log.Warn("provider dropped", "name", p.Name, "reason", p.Reason)
		}
	}
	b.states = states
}
