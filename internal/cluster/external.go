package cluster

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sheaf/internal/replica"
)

// The oldest NATS whose conditional writes Sheaf has been tested against.
const oldestMajor, oldestMinor = 2, 15

// checkWithin bounds each question that is put to an external cluster before it is used.
const checkWithin = 10 * time.Second

// External is how to reach a NATS cluster that somebody else runs.
type External struct {
	// URL lists its servers with commas, and may have a password.
	URL string `json:"url"`
	// Credentials is the content of a NATS credentials file, and Roots that of a PEM file.
	Credentials []byte `json:"credentials,omitempty"`
	Roots       []byte `json:"roots,omitempty"`
	// Monitors are the URLs of its servers' monitoring ports, the only place that shows how they sync.
	Monitors []string `json:"monitors,omitempty"`
}

// connect goes on reconnecting, and tells fail if it ever gives up.
func (x *External) connect(fail func(error)) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("sheaf"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(0, 0),
		// Nothing waits in a buffer to be sent late, and a frozen server is left within a few seconds.
		nats.ReconnectBufSize(-1), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2), nats.FlusherTimeout(3 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.ClosedHandler(func(c *nats.Conn) { fail(errors.Join(nats.ErrConnectionClosed, c.LastError())) }),
	}
	if x.Credentials != nil {
		options = append(options, nats.UserCredentialBytes(x.Credentials))
	}
	if x.Roots != nil {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(x.Roots) {
			return nil, errors.New("the file of --nats-ca has no certificate in PEM")
		}
		options = append(options, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) { return roots, nil }))
	}
	conn, err := nats.Connect(x.URL, options...)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("connecting to the NATS cluster: %w; give its authority with --nats-ca", err)
	} else if err != nil {
		return nil, fmt.Errorf("connecting to the NATS cluster: %w", err)
	}
	return conn, nil
}

// Check refuses a cluster that cannot keep a grid.
func (x *External) Check(ctx context.Context) error {
	conn, err := x.connect(func(error) {})
	if err != nil {
		return err
	}
	defer conn.Close()
	var major, minor int
	_, _ = fmt.Sscanf(conn.ConnectedServerVersion(), "%d.%d", &major, &minor)
	switch {
	case major < oldestMajor || major == oldestMajor && minor < oldestMinor:
		return fmt.Errorf("the NATS server is version %s, and Sheaf needs %d.%d or later", conn.ConnectedServerVersion(), oldestMajor, oldestMinor)
	case conn.ConnectedClusterName() == "":
		return fmt.Errorf("the NATS server is in no cluster, and Sheaf keeps %d copies of everything", replica.Copies)
	case conn.MaxPayload() < 1<<20:
		return errors.New("the NATS server's max_payload is below the 1 MB that Sheaf needs")
	}
	ctx, cancel := context.WithTimeout(ctx, checkWithin)
	defer cancel()
	js, err := jetstream.New(conn)
	if err == nil {
		_, err = js.AccountInfo(ctx)
	}
	if err != nil {
		return fmt.Errorf("the NATS account cannot use JetStream: %w", err)
	}
	return x.CheckSync(ctx)
}

// CheckSync makes sure that the servers with Monitors sync every write.
func (x *External) CheckSync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkWithin)
	defer cancel()
	for _, monitor := range x.Monitors {
		if err := checkSync(ctx, monitor); err != nil {
			return fmt.Errorf("--nats-monitor %s: %w", monitor, err)
		}
	}
	return nil
}

func checkSync(ctx context.Context, monitor string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitor, "/")+natsd.JszPath, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var info natsd.JSInfo
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&info); err != nil || info.ID == "" {
		return errors.New("that is not the monitoring port of a NATS server")
	} else if !info.Config.SyncAlways {
		return errors.New("that server would lose acknowledged jobs in a power cut: put `sync_interval: always` in its jetstream block")
	}
	return nil
}
