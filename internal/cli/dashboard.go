package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/server"
	"sheaf/internal/web"
)

func (a *app) dashboardCommand() *cobra.Command {
	var noOpen bool
	var port uint16
	command := &cobra.Command{
		Use: "dashboard", Short: "Watch the grid in a browser", Args: cobra.NoArgs,
		Long: `Serve the grid's pages on this machine's loopback, with your login, and open them. Whoever has
the link that is printed can see and change what you can, until this ends.`,
		Example: `  sheaf dashboard
  ssh -L 7480:localhost:7480 HOST sheaf dashboard --no-open --port 7480`,
	}
	command.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	command.Flags().Uint16Var(&port, "port", 0, "listen on `PORT` (default a free one)")
	return a.withClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		user, err := c.Whoami(ctx)
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
		if err != nil {
			return fmt.Errorf("%w; choose another with --port", err)
		}
		pages, origin := web.NewLocal(c, slog.Default()), "http://"+listener.Addr().String()
		a.Printf("%s%s\n", origin, pages.Path)
		if err := a.Flush(); err != nil {
			return errors.Join(err, listener.Close())
		}
		a.note("that link shows the grid as %s sees it, so keep it to yourself; Ctrl-C ends it", user.Name)
		if !noOpen {
			go func() {
				if browser.Stdout, browser.Stderr = io.Discard, io.Discard; browser.OpenURL(origin+pages.Once) != nil {
					a.note("no browser would open, so open the link yourself")
				}
			}()
		}
		a.graceful.Store(true)
		return servePages(ctx, listener, pages.Handler())
	})
}

// servePages serves until ctx ends.
func servePages(ctx context.Context, listener net.Listener, pages http.Handler) error {
	s := &http.Server{
		Handler: pages, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// webFlags have a server serve the dashboard itself.
type webFlags struct {
	listen, certificate, key string
	listener                 net.Listener
}

func (f *webFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "web-listen", "", "also serve the dashboard, over HTTPS, on `HOST:PORT`")
	flags.StringVar(&f.certificate, "web-cert", "", "the dashboard's certificate and its chain, in the PEM `FILE`")
	flags.StringVar(&f.key, "web-key", "", "that certificate's key, in the PEM `FILE`")
}

// open takes the port, if the flags ask for one. The certificate is read for each connection, so that
// renewing it needs no restart.
func (f *webFlags) open(ctx context.Context) error {
	if f.listen+f.certificate+f.key == "" {
		return nil
	} else if f.listen == "" || f.certificate == "" || f.key == "" {
		return usage("--web-listen, --web-cert and --web-key go together; without a certificate, use `sheaf dashboard`")
	}
	read := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(f.certificate, f.key)
		return &certificate, err
	}
	if _, err := read(nil); err != nil {
		return usage("--web-cert %s and --web-key %s: %w", f.certificate, f.key, err)
	}
	plain, err := new(net.ListenConfig).Listen(ctx, "tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --web-listen", err)
	}
	f.listener = tls.NewListener(plain, &tls.Config{GetCertificate: read, MinVersion: tls.VersionTLS12})
	return nil
}

func (f *webFlags) serve(ctx context.Context, s *server.Server) {
	if f.listener == nil {
		return
	}
	slog.Info("serving the dashboard", "url", "https://"+f.listener.Addr().String())
	go func() {
		if err := servePages(ctx, f.listener, web.Hosted(s.DialAPI, slog.Default())); err != nil {
			slog.Error("no longer serving the dashboard", "error", err)
		}
	}()
}
