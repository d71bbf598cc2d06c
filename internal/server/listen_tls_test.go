package server

import (
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

func TestStalledHandshakesDelayNoOther(t *testing.T) {
	f := newFixture(t)
	dial := func(text string) net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", f.server.Bound())
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, text)
		check(t, err)
		return conn
	}
	// So many that, if each kept a turn until its time was up, the request would time out.
	for range 4 * runtime.GOMAXPROCS(0) {
		dial("")
		dial("\x16\x03\x01\x02\x00\x01") // the start of a greeting
	}
	f.wantStatus("GET /v1/workers", f.owner, "", http.StatusOK)

	answer, _ := io.ReadAll(dial("GET / HTTP/1.0\r\n\r\n")) // the server may reset the connection
	if !strings.Contains(string(answer), "HTTPS") {
		t.Errorf("a request without TLS is answered %q", answer)
	}
}
