//go:build linux && heavy

package main

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sheaf/internal/home"
	"sheaf/internal/trust"
)

// standIn makes the broker's tokens lead to a listener of the test's, which has the broker's own
// authority. It returns that, and the broker's real address.
func (f *federation) standIn() (net.Listener, string) {
	f.t.Helper()
	var identity struct {
		Authority trust.Authority
		Listen    string
	}
	f.must(json.Unmarshal([]byte(contentOf(filepath.Join(f.hub.home, "broker", "identity.json"))), &identity))
	certificate, err := identity.Authority.ServerCertificate(nil)
	f.must(err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}})
	f.must(err)
	f.t.Cleanup(func() { _ = listener.Close() })
	f.broker.stop()
	f.restartBroker("--advertise", listener.Addr().String())
	return listener, identity.Listen
}

// tap passes connections on to a broker, and keeps every byte that is sent to it, decrypted.
type tap struct {
	sync.Mutex
	bytes.Buffer
}

func (t *tap) Write(p []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.Buffer.Write(p)
}

func (t *tap) serve(listener net.Listener, broker string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = near.Close() }()
			far, err := tls.Dial("tcp", broker, &tls.Config{InsecureSkipVerify: true})
			if err != nil {
				return
			}
			defer func() { _ = far.Close() }()
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, io.TeeReader(near, t))
		}()
	}
}

func TestBrokerNeverSeesACommand(t *testing.T) {
	f := startBroker(t)
	var wire tap
	go wire.serve(f.standIn())
	f.populate()

	f.write("hush-input", "hush-content\n")
	f.write("hush-list", "hush-item\n")
	f.write("flow.yaml", "jobs:\n  hush-first:\n    command: echo hush-step\n  hush-second:\n    after: hush-first\n    command: echo hush-step\n")
	run := f.ok(brokered("run", "blast", "echo hush-command $HUSH $0; cat hush-input | tee hush-output",
		"--each", "hush-list", "--input", "hush-input", "--output", "hush-output", "--env", "HUSH=hush-value", "--name", "hush-name",
		"--label", "hush=hush", "--require", `name != "hush"`, "--memory", "64M")...)
	contains(t, "the output", run, "hush-command hush-value", "hush-content")
	equal(t, "the workflow's output", f.ok("run", "--type", "flow", "-f", "flow.yaml"), "hush-step\nhush-step\n")
	f.ok(brokered("submit", "blast", "echo hush-submitted")...)
	f.spoil("far") // by when its publisher has read those jobs too
	f.broker.stop()

	wire.Lock()
	defer wire.Unlock()
	seen := map[string]string{"what the broker was sent": wire.String(), "its log": f.broker.stderr() + f.broker.stdout()}
	files, err := filepath.Glob(filepath.Join(f.hub.home, "broker", "*"))
	f.must(err)
	for _, path := range files {
		seen[filepath.Base(path)] = contentOf(path)
	}
	contains(t, "what the broker was sent", wire.String(), `{"type":"blast","needs":{"memory":67108864},"tasks":1,"duration":3600,"cpu_time":3600,"pins":["`,
		`{"type":"flow","needs":{},"tasks":2,"duration":7200,`, `"contact":"root@far"`)
	contains(t, "its log", seen["its log"], "type=blast provider=far")
	contains(t, "its tables", seen["tables.json"], `"blast"`)

	secrets := []string{"hush", "HUSH", f.dir}
	for _, dir := range []string{f.home, f.sites["near"].home, f.sites["mid"].home, f.sites["far"].home} {
		logins, err := home.Home(dir).Logins()
		f.must(err)
		for _, login := range logins {
			token, err := trust.ParseToken(login.Token)
			f.must(err)
			secrets = append(secrets, login.Token, token.Bearer(), base64.StdEncoding.EncodeToString(token.Secret), token.Addresses[0])
		}
	}
	for where, text := range seen {
		if i := slices.IndexFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }); i >= 0 {
			t.Errorf("%s has %q", where, secrets[i])
		}
	}
}

func TestBrokerCannotSendAJobToAnUnknownGrid(t *testing.T) {
	f := startBroker(t)
	listener, _ := f.standIn()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"role": "user", "offer": {"provider": "\u001b[2Jother", "grid": %q}}`, strings.Repeat("ab", 32))
		}))
	}()
	f.ok("broker", "login", "--broker", "campus", f.hub.ok("broker", "token", "user", "alice"))
	f.startServer()
	said := f.run(brokered("run", "blast", "true")...).exits(1, "nothing was sent there").stderr()
	if strings.Contains(said, "\x1b") {
		t.Errorf("the broker's text reached the terminal as it was: %q", said)
	}
	equal(t, "the jobs on the user's own grid", f.ok("status", "--json"), "")
}
