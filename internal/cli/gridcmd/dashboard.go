package gridcmd

import (
	"context"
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

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/web"
)

func (a *app) dashboardCommand() *cobra.Command {
	var noOpen bool
	var port uint16
	command := &cobra.Command{
		Use: "dashboard", Short: "Watch the grid in a browser", Args: kit.NoArgs,
		Long: `Serve the grid's pages on this machine's loopback, with your login, and open them. Whoever has
the link that is printed can see and change what you can, until this ends.`,
		Example: `  sheaf dashboard
  ssh -L 7480:localhost:7480 HOST sheaf dashboard --no-open --port 7480`,
	}
	command.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	command.Flags().Uint16Var(&port, "port", 0, "listen on `PORT` (default a free one)")
	return a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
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
		a.Note("that link shows the grid as %s sees it, so keep it to yourself; Ctrl-C ends it", user.Name)
		if !noOpen {
			go func() {
				if browser.Stdout, browser.Stderr = io.Discard, io.Discard; browser.OpenURL(origin+pages.Once) != nil {
					a.Note("no browser would open, so open the link yourself")
				}
			}()
		}
		a.Graceful.Store(true)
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
