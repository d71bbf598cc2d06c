//go:build linux

package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"path/filepath"
	"strings"
)

func (g *grid) authorityFile() string { return filepath.Join(g.home, "server", "authority.pem") }

// serverAddress is that of the server that startServer started.
func (g *grid) serverAddress() string {
	return "127.0.0.1:" + servingPort.FindStringSubmatch(g.server.stderr())[1]
}

// request asks a server as a program does that knows only HTTPS. The line is such as "GET /healthz",
// and the headers are names and values in turn. The answer is closed when the test ends.
func (g *grid) request(address, line, token, body string, headers ...string) *http.Response {
	g.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(g.t.Context(), method, "https://"+address+path, strings.NewReader(body))
	g.must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(contentOf(g.authorityFile())))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ResponseHeaderTimeout: g.patience}
	response, err := transport.RoundTrip(request)
	g.must(err)
	g.t.Cleanup(func() { _ = response.Body.Close(); transport.CloseIdleConnections() })
	return response
}

// fetch returns the status and the body of an answer, as in "200 ok\n".
func (g *grid) fetch(address, line, token string) string {
	g.t.Helper()
	response := g.request(address, line, token, "")
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	g.must(err)
	return response.Status[:4] + string(body)
}
