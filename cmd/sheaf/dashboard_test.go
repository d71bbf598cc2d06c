//go:build linux

package main

import (
	"archive/tar"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// pages is a dashboard, as a browser without scripts sees it.
type pages struct {
	*grid
	base   string
	client *http.Client
}

func (g *grid) dashboard() *pages {
	g.t.Helper()
	p := g.start("dashboard", "--no-open")
	p.says("Ctrl-C")
	return &pages{g, strings.TrimSpace(p.stdout()), &http.Client{Transport: &http.Transport{}}}
}

func (p *pages) do(method, path, form string, header ...string) (*http.Response, string) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.base+path, strings.NewReader(form))
	p.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := p.client.Do(request)
	p.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	p.must(err)
	return response, string(body)
}

// want makes a request such as "GET usage", and checks its status and some phrases.
func (p *pages) want(line string, status int, phrases ...string) string {
	p.t.Helper()
	words := append(strings.Split(line, " "), "", "")
	response, body := p.do(words[0], words[1], words[2]) //nolint:bodyclose // do has
	equal(p.t, "the status of "+line, response.StatusCode, status)
	contains(p.t, line, body, phrases...)
	return body
}

func lacks(t testing.TB, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if i := strings.Index(text, phrase); i >= 0 {
			t.Errorf("%s has %q: %s", what, phrase, text[max(i-200, 0):min(i+200, len(text))])
		}
	}
}

func TestEmptyPagesSayWhatToType(t *testing.T) {
	p := startGrid(t).dashboard()
	p.want("GET ", 200, "sheaf worker start --join", "sheaf run")
	p.want("GET workers", 200, "sheaf worker start --join")
	p.want("GET usage", 200, "sheaf run")
	for _, path := range []string{"jobs/1", "jobs/x", "jobs/1/tasks/1", "workers/w", "nothing"} {
		p.want("GET "+path, 404, "Go to the overview")
	}
	job := p.submit("--range", "1-1000000", "--", "true")
	p.want("GET jobs/"+job, 200, "Why it waits", "1,000,000 waiting")
	p.want("GET jobs/"+job+"/tasks/999", 200, "Task 1.999", "Why it waits")
	p.want("GET jobs/"+job+"/tasks/1000001", 400, "1000001")
	p.server.kill()
	p.want("GET ", 502, "The grid does not answer", "data-live")
}

func TestPagesShowTheEndsOfLogsAndLaterTasks(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(sh("[ {} != 20 ] || seq 1000000 1100000", "--range", "1-20")...)
	g.ok("wait", job)
	p := g.dashboard()
	lacks(t, "a long log", p.want("GET jobs/"+job+"/tasks/20", 200, "(the end)", "1100000\n"), "1000001")
	lacks(t, "the first tasks", p.want("GET jobs/"+job, 200, `id="task-15"`, "from=16"), `id="task-16"`)
	lacks(t, "the next", p.want("GET jobs/"+job+"?from=16", 200, `id="task-20"`, "First tasks"), `id="task-15"`, "Next tasks")
}

func TestUsersTextStaysTextInPages(t *testing.T) {
	g := startGrid(t)
	const markup = `<img src=x onerror="alert(1)">'`
	g.startWorker("w", 2, "--label", "room="+markup)
	g.write("items", markup+"\n\xff\x1b[31m\n")
	first := g.submit(sh(`echo "$SHEAF_ITEM"; printf 'old\rnew\0%s\n' "$SHEAF_ITEM" >&2; exit 3 # `+markup, "--name", markup, "--each", "items")...)
	second := g.submit("--after", first, "--name", markup, "--", "true")
	g.run("wait", second).exits(1)
	p := g.dashboard()
	for _, path := range []string{"", "jobs/" + first, "jobs/" + second, "jobs/" + first + "/tasks/1", "workers/w", "usage?by=job"} {
		lacks(t, path, p.want("GET "+path, 200, "&lt;img src=x"), "<img src=x", "\xff", "\x1b", "\x00")
	}
	lacks(t, "a log", p.want("GET jobs/"+first+"/tasks/2", 200, `new\x00\xff`), `old\r`)
	lacks(t, "a notice", p.want("GET ?did=%3Cb%3E&n=%3Cb%3E&last=%22%3E%3Cimg%20src=x", 200), "<img src=x", `id="notice"`)

	response, log := p.do("GET", "jobs/"+first+"/log?task=1", "") //nolint:bodyclose // do has
	equal(t, "the download", log, markup+"\n")
	equal(t, "its type", response.Header.Get("Content-Type"), "application/octet-stream")
	contains(t, "its disposition", response.Header.Get("Content-Disposition"), "attachment")
	contains(t, "the policy", response.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
}

func TestPagesNeedTheirSecretAndChangeNothingForOtherSites(t *testing.T) {
	g := startGrid(t)
	job := g.submit("--name", "private", "--range", "1-3", "--", "true")
	p := g.dashboard()
	link, err := url.Parse(p.base)
	g.must(err)
	stranger := *p
	stranger.base = "http://" + link.Host
	for _, path := range []string{"/", "/jobs/1", link.Path[:len(link.Path)-2] + "/", "/static/.." + link.Path[:9]} {
		lacks(t, path, stranger.want("GET "+path, 403), "private", link.Path)
	}
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}} {
		response, _ := p.do("POST", "jobs/"+job+"/cancel", "", header...) //nolint:bodyclose // do has
		equal(t, "the status of another site's request", response.StatusCode, 403)
	}
	p.want("GET jobs/"+job+"/cancel", 404)
	equal(t, "the state", g.status(job).State, "waiting")

	p.want("POST jobs/"+job+"/hold", 200, "Held 3 tasks", ">Release<")
	p.want("POST jobs/"+job+"/release task=2", 200, "Released 1 task", "Task 1.2")
	p.want("POST jobs/"+job+"/cancel", 200, "Cancelled 3 tasks", "Retry cancelled")
	p.want("POST jobs/"+job+"/retry cancelled=1", 200, "Running 3 tasks again")
}

func TestPagesShowEachRoleWhatTheAPIWould(t *testing.T) {
	g := newGrid(t)
	g.startServer("--approve-workers")
	g.start(g.workerArgs("w", 1)...).says("waiting for approval")
	owner := g.dashboard()
	owner.want("GET workers", 200, "pending", ">Approve<")
	owner.want("POST workers/w/approve", 200, "is approved")
	login := func(name, role string) *pages {
		home := g.elsewhere()
		home.ok("login", g.token("user", name, "--role", role))
		return home.dashboard()
	}
	alice, bob, eye := login("alice", "user"), login("bob", "user"), login("eye", "viewer")
	if g.worker("w").GridOwnerOnly { // it has the server's account, unless that is root
		alice = owner
		owner = login("ada", "admin")
	}
	job := alice.submit(sh("echo $((6*7007)) | tee answer", "--name", "hers", "--output", "answer")...)
	alice.ok("wait", job)

	alice.want("GET jobs/"+job, 200, "42042", "Download all")
	archive := tar.NewReader(strings.NewReader(alice.want("GET jobs/"+job+"/outputs", 200)))
	header, err := archive.Next()
	g.must(err)
	equal(t, "the output's name", header.Name, "answer")

	lacks(t, "another's overview", bob.want("GET ", 200)+bob.want("GET usage?by=job", 200), "hers")
	for _, path := range []string{"", "/tasks/1", "/log", "/outputs"} {
		bob.want("GET jobs/"+job+path, 404)
	}
	lacks(t, "a user's workers", bob.want("GET workers", 200), "Drain")
	bob.want("POST workers/w/drain", 403, "administrators")
	lacks(t, "a viewer's job", eye.want("GET jobs/"+job+"?read=1", 200, "hers"), "42042", "<form", "Download")
	eye.want("GET jobs/"+job+"/log", 403)

	lacks(t, "an administrator's job", owner.want("GET jobs/"+job, 200, "audit log", "data-live"), "42042")
	for _, path := range []string{"?read=1", "/log", "/outputs"} {
		_, page := owner.do("GET", "jobs/"+job+path, "", "Sec-Fetch-Site", "cross-site") //nolint:bodyclose // do has
		lacks(t, "a page that another site led to", page, "42042")
	}
	lacks(t, "the audit log", g.ok("audit"), "job.read")
	lacks(t, "the job once it is read", owner.want("GET jobs/"+job+"?read=1", 200, "42042"), "data-live")
	contains(t, "the audit log", g.ok("audit"), "job.read")
}

func TestTheServerHostsThePages(t *testing.T) {
	g := newGrid(t)
	lender := httptest.NewTLSServer(nil) // only for its certificate, and a client that trusts that
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	g.must(err)
	g.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	g.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	g.run("server", "start", "--web-listen", "127.0.0.1:0").exits(2, "go together")
	g.run("server", "start", "--web-listen", "127.0.0.1:0", "--web-cert", "key.pem", "--web-key", "key.pem").exits(2, "--web-cert key.pem")
	g.startServer("--web-listen", "127.0.0.1:0", "--web-cert", "cert.pem", "--web-key", "key.pem")
	g.submit("--name", "owners", "--", "true")
	p := &pages{g, regexp.MustCompile(`https://\S+`).FindString(g.server.stderr()) + "/", lender.Client()}
	p.client.Jar, err = cookiejar.New(nil)
	g.must(err)

	lacks(t, "a stranger's page", p.want("GET jobs/1", 200, "Your token"), "owners")
	p.want("POST jobs/1/cancel", 200, "Your token")
	p.want("POST login token=nonsense", 401, "not a Sheaf token")
	p.want("POST login token="+g.token("worker"), 401, "a token for workers")
	lacks(t, "alice's page", p.want("POST login token="+g.token("user", "alice"), 200, "alice", "No jobs yet"), "owners")
	contains(t, "the tokens", g.ok("token", "list"), "1 login")
	p.want("POST logout", 200, "Your token")
	lacks(t, "the tokens", g.ok("token", "list"), "1 login")
	p.want("POST login next=/127.0.0.1:1&token="+g.token("user", "bob"), 200, "bob", "No jobs yet")
	p.want("POST login next=usage&token="+g.token("user", "bob"), 200, "CPU time")
	g.ok("user", "rm", "bob")
	p.want("GET ", 200, "Your token")
	equal(t, "the state", g.status("1").State, "waiting")
}
