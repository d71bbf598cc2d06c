package gridcmd

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/pflag"

	"sheaf/internal/cli/kit"
	"sheaf/internal/server"
	"sheaf/internal/web"
)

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
		return kit.Usage("--web-listen, --web-cert and --web-key go together; without a certificate, use `sheaf dashboard`")
	}
	read := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(f.certificate, f.key)
		return &certificate, err
	}
	if _, err := read(nil); err != nil {
		return kit.Usage("--web-cert %s and --web-key %s: %w", f.certificate, f.key, err)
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
		if err := servePages(ctx, f.listener, server.NoteVisitors(web.Hosted(s.DialAPI, slog.Default()))); err != nil {
			slog.Error("no longer serving the dashboard", "error", err)
		}
	}()
}
