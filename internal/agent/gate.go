package agent

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"sheaf/internal/codec"
	"sheaf/internal/proc"
	"sheaf/internal/relay"
)

// errUnsupported is why a worker on Windows has no gates.
var errUnsupported = errors.New("interactive and parallel jobs cannot run on Windows: use a worker on Linux or macOS")

// Peer is the other side of a connection that a gate is asked for. From 0 up, it is the member in that place.
type Peer int

// The peers that an agent waits for.
const (
	User   Peer = -1
	Leader Peer = -2
)

// Report is what an agent knows of its command's end, and its own exit status cannot say.
type Report struct {
	StartError string `cbor:"1,keyasint,omitempty"`
	Signal     string `cbor:"2,keyasint,omitempty"`
	// Abandoned says why the command was hung up on, or never started.
	Abandoned string `cbor:"3,keyasint,omitempty"`
}

// request opens a connection to a gate. The answer is the text of an error, or an empty one.
type request struct {
	Peer   Peer    `cbor:"1,keyasint,omitempty"`
	Report *Report `cbor:"2,keyasint,omitempty"`
}

// Gate is a worker's side of an agent.
type Gate struct {
	// Dir holds the socket and all else that is the agent's. Only its owner can enter it.
	Dir string
	// Program is to be run, with the task's command as its arguments.
	Program string

	listener net.Listener
	stop     context.CancelFunc

	mu     sync.Mutex
	report Report
}

// OpenGate prepares for an agent that will run under an account, or with nil under this one. Connect is as a [relay.Connector].
func OpenGate(plan Plan, account *proc.Account, connect func(context.Context, Peer) (io.ReadWriteCloser, error)) (_ *Gate, err error) {
	if runtime.GOOS == "windows" {
		return nil, errUnsupported
	}
	g := &Gate{}
	// A socket's path must be short, and MPI takes no space or colon in a launcher's. TMPDIR promises neither.
	if g.Dir, err = os.MkdirTemp("/tmp", "sheaf-"); err != nil {
		if g.Dir, err = os.MkdirTemp("", "sheaf-"); err != nil {
			return nil, err
		}
	}
	if g.Program, err = furnish(g.Dir, plan); err == nil {
		err = g.listen(account)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(g.Dir))
	}
	var ctx context.Context
	ctx, g.stop = context.WithCancel(context.Background())
	go func() {
		for {
			conn, err := g.listener.Accept()
			if err != nil {
				return
			}
			go g.serve(ctx, conn, connect)
		}
	}()
	return g, nil
}

// listen ends by handing the directory over. No path in it can be trusted after that.
func (g *Gate) listen(account *proc.Account) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(g.Dir, gateName)})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	if g.listener = listener; account == nil {
		return nil
	}
	for _, name := range []string{planName, gateName, "."} {
		if err := os.Chown(filepath.Join(g.Dir, name), account.UID, account.GID); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	return nil
}

func (g *Gate) serve(ctx context.Context, conn net.Conn, connect func(context.Context, Peer) (io.ReadWriteCloser, error)) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var r request
	if readMessage(conn, &r) != nil {
		return
	}
	if r.Report != nil {
		g.mu.Lock()
		g.report = *r.Report
		g.mu.Unlock()
		_ = writeMessage(conn, "")
		return
	}
	far, err := connect(ctx, r.Peer)
	if err != nil {
		_ = writeMessage(conn, err.Error())
		return
	}
	_ = writeMessage(conn, "") // or else the splice ends at once
	relay.Splice(ctx, conn, far)
}

// Report is the agent's, once that has exited.
func (g *Gate) Report() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.report
}

// Close ends the connections, and removes what an agent that was killed has left.
func (g *Gate) Close() {
	g.stop()
	_ = g.listener.Close()
	removeFiles(g.Dir)
}

// sharedMemory is where the processes of the agent with some directory share memory, if the system has such a place.
func sharedMemory(dir string) string { return filepath.Join("/dev/shm", filepath.Base(dir)) }

func removeFiles(dir string) { _, _ = os.RemoveAll(dir), os.RemoveAll(sharedMemory(dir)) }

// ask makes a request of the gate in a directory.
func ask(ctx context.Context, dir string, r request) (io.ReadWriteCloser, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, gateName))
	if err != nil {
		return nil, fmt.Errorf("cannot reach the task's worker: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var refusal string
	if err = cmp.Or(writeMessage(conn, r), readMessage(conn, &refusal)); err != nil {
		err = fmt.Errorf("lost the task's worker: %w", err)
	} else if refusal != "" {
		err = errors.New(refusal)
	} else {
		return conn, nil
	}
	_ = conn.Close()
	return nil, err
}

func connector(dir string, peer Peer) relay.Connector {
	return func(ctx context.Context) (io.ReadWriteCloser, error) { return ask(ctx, dir, request{Peer: peer}) }
}

// A message has its length before it, so that nothing is read beyond it, and a task cannot send an endless one.

func writeMessage(w io.Writer, v any) error {
	data := codec.Marshal(v)
	_, err := w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...))
	return err
}

func readMessage(r io.Reader, v any) error {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return codec.Unmarshal(data, v)
}
