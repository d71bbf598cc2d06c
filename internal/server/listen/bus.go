package listen

import (
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sheaf/internal/bus"
)

// relayed counts the workers' connections. Like the limit on open files, it is the process's.
var (
	relayed     atomic.Int64
	warnOfFiles = rate.Sometimes{Interval: time.Minute}
)

// With more than manyWorkers, most of the heap is their connections, which make no garbage. Go would
// still let the heap double between collections.
const manyWorkers = 1000

var collectSooner = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(33)
	}
})

// Relay joins a connection that asked for the bus to the embedded NATS server. Workers get three
// quarters of the files that may be open, so that the store and the API still work when there are
// too many. One that is turned away keeps trying.
func Relay(outer *tls.Conn, dialBus func() (net.Conn, error), log *slog.Logger) {
	defer relayed.Add(-1)
	count := relayed.Add(1)
	if limit := bus.FileLimit(); count > int64(limit-limit/4) {
		warnOfFiles.Do(func() {
			log.Warn("turning workers away, since the server may open too few files: raise `ulimit -Hn`, or LimitNOFILE under systemd, and restart it",
				"files", limit, "workers", limit-limit/4)
		})
		return
	}
	if count > manyWorkers {
		collectSooner()
	}
	inner, err := dialBus()
	if err != nil {
		return
	}
	hangUp := func() { _, _ = inner.Close(), outer.NetConn().Close() }
	go func() {
		defer hangUp()
		bus.Pump(inner, outer)
	}()
	defer hangUp()
	bus.Pump(outer, inner)
}
