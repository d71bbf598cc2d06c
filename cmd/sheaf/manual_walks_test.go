//go:build linux

package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
)

// manualWalks follow the pages that have examples. The users' programs and files are in testdata/manual.
var manualWalks = map[string]func(*manualReader){
	"README.md":            (*manualReader).walkREADME,
	"docs/accounting.md":   (*manualReader).walkAccounting,
	"docs/auto.md":         (*manualReader).walkAuto,
	"docs/broker.md":       (*manualReader).walkBroker,
	"docs/dashboard.md":    (*manualReader).walkDashboard,
	"docs/data.md":         (*manualReader).walkData,
	"docs/failover.md":     (*manualReader).walkFailover,
	"docs/forecast.md":     (*manualReader).walkForecast,
	"docs/gnu-parallel.md": (*manualReader).walkGNUParallel,
	"docs/grid.md":         (*manualReader).walkGrid,
	"docs/gridengine.md":   (*manualReader).walkGridEngine,
	"docs/lab.md":          (*manualReader).walkLab,
	"docs/monitoring.md":   (*manualReader).walkMonitoring,
	"docs/office.md":       (*manualReader).walkOffice,
	"docs/parallel.md":     (*manualReader).walkParallel,
	"docs/petri.md":        (*manualReader).walkPetri,
	"docs/pilots.md":       (*manualReader).walkPilots,
	"docs/policies.md":     (*manualReader).walkPolicies,
	"docs/reference.md":    (*manualReader).walkReference,
	"docs/running.md":      (*manualReader).walkRunning,
	"docs/sandboxes.md":    (*manualReader).walkSandboxes,
	"docs/scenarios.md":    (*manualReader).walkScenarios,
	"docs/sharing.md":      (*manualReader).walkSharing,
	"docs/start.md":        (*manualReader).walkStart,
	"docs/users.md":        (*manualReader).walkUsers,
	"docs/workflows.md":    (*manualReader).walkWorkflows,
}

// withGrid starts a server and one worker. With no second one, no copy can add to a job's summary.
func (r *manualReader) withGrid(workerFlags ...string) {
	r.startServer()
	r.startWorker("w1", 4, workerFlags...)
}

func (r *manualReader) untilSomeWorkerIsReady() {
	r.until("a worker to be ready", func() bool { return strings.Contains(r.ok("worker", "list"), " ready ") })
}

func (r *manualReader) walkREADME() {
	r.exempt("go install", "go test") // they build this program, and run this test
	r.swap("go run ./cmd/sheaf", "sheaf")
	contains(r.t, "the factors", r.do("go run"), "1000: 2 2 2 5 5 5\n")
	r.serve("sheaf server start", "INFO serving")
	r.swap("TOKEN", r.do("sheaf token worker"))
	r.serve("sheaf worker start", "connected")
	r.untilSomeWorkerIsReady()
	contains(r.t, "the output", r.doUntil("sheaf dashboard"), "s1 at depth 10\ns2 at depth 20\n", "64 slots")
	equal(r.t, "the delivered file", r.read("b c.flac"), "second\n")
	r.serve("sheaf dashboard", "Ctrl-C")
}

func (r *manualReader) walkStart() {
	r.doUntil("sheaf run --each files.txt --resume")
	r.try("sheaf run --each files.txt --resume").exits(1)
	r.doUntil("sheaf server start")
	r.serve("sheaf server start", "INFO serving")
	r.untilSomeWorkerIsReady()
	r.doUntil("")
}

func (r *manualReader) walkGNUParallel() {
	r.exempt("ls *.wav | parallel") // another tool's
	r.doUntil("")
	equal(r.t, "the converted file", r.read("b c.flac"), "second\n")
}

func (r *manualReader) walkRunning() {
	r.exempt("sheaf run    [flags]", "sheaf submit [flags]") // synopses
	contains(r.t, "the output", r.doUntil(""), "classified cat.png\n", "classified dog.png\n")
	equal(r.t, "the count", strings.TrimSpace(r.read("counts/b c.txt")), "1")
	equal(r.t, "the compressed file", r.read("b c.wav.gz"), "second\n")
}

func (r *manualReader) walkReference() {
	contains(r.t, "what jq is given", r.doUntil(""), `"index":11`, `"exit_code":0`, `"duration":`, `"stdout":"11: 11\n"`)
}

func (r *manualReader) walkSandboxes() {
	r.withGrid()
	r.do("sheaf run")
	equal(r.t, "the alignment", r.read("bam/s1.bam"), "genome\nreads\n")
	job := strings.TrimSpace(r.do("sheaf submit"))
	r.ok("wait", job)
	r.ok("fetch", job)
	equal(r.t, "the result", r.read("result.dat"), "finished\n")
}

func (r *manualReader) walkData() {
	r.withGrid("--cache", "10M")
	r.swap("/data/genomes/hg38", "ref")
	contains(r.t, "the alignment", r.doUntil("sheaf why"), "genome\nreads\n")
	r.varying = anyFigure
	r.writeNoise("reads/s2.fq", 1, 17<<20)
	r.ok("data", "put", "reads", "reads")
	r.write("reads/s1.fq", "changed")
	submission := r.run("submit", "--range", "1-2", "--input", "reads/s{}.fq", "--", "true").exits(0)
	r.shows("sheaf: sent", submission.stderr())
	job := strings.TrimSpace(submission.stdout())
	r.until("the large task to wait for space", func() bool { return strings.Contains(r.ok("why", job), "waits: the inputs") })
	r.swap("why 7", "why "+job)
	r.do("sheaf why")
	r.exempt("inputs ") // which bytes come from other workers depends on timing
}

func (r *manualReader) walkWorkflows() {
	r.withGrid()
	r.do("sheaf run -f examples", "sheaf graph")
	r.do("sim=", "sheaf run --input-from")
	equal(r.t, "the lines of all.csv", len(r.words("all.csv")), 100)
	r.save("version: 1", "flow.yaml")
	r.do("sheaf run -f flow.yaml --dry-run")
	equal(r.t, "the sum", r.ok("run", "-f", "flow.yaml"), "338350\n")

	flow := r.read("flow.yaml")
	r.write("flow.yaml", strings.Replace(flow, "  square:\n", "  square:\n    after: sum\n", 1))
	r.shows("sheaf: flow.yaml", r.run("run", "-f", "flow.yaml").exits(2).stderr())
	r.write("flow.yaml", strings.Replace(flow, "command: echo", "command: test {} != 3 && echo", 1))
	r.varying = anyFigure
	r.shows("sheaf: 0 of 2", r.run("run", "-f", "flow.yaml").exits(1).stderr())
}

func (r *manualReader) walkParallel() {
	r.withGrid("--gpus", "1")
	r.startWorker("w2", 2)
	r.startWorker("w3", 8)
	contains(r.t, "the output", r.doUntil("for host"), "processes of w3\n", "w1 slots=2\n", "w2 slots=2\n", "w3 slots=2\n")
	equal(r.t, "the archive", r.read("src.tar.xz"), "compressed archive of src\n")
	launched := r.ok("run", "--nodes", "3", "--", "sh", "-c", r.take("for host").text)
	contains(r.t, "what was launched", launched, "GPU of member 1\n", "GPU of member 2\n", "GPU of member 3\n")
}

func (r *manualReader) walkGridEngine() {
	r.exempt("go build", "export DRMAA", "cc ") // they need a C compiler, as the heavy tests of DRMAA do
	r.withGrid()
	contains(r.t, "the output", r.doUntil(""), `Your job-array 1.1-100:1 ("job.sh") has been submitted`)
	r.ok("wait", "1")
	equal(r.t, "a task's output", r.read("job.sh.o1.100"), "task 100\n")
}

func (r *manualReader) walkDashboard() {
	lender := httptest.NewTLSServer(nil) // only for its certificate, and a client that trusts that
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	r.must(err)
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	r.write("fullchain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	server := r.serve("sheaf server start", "INFO serving")
	server.says("https://")
	for _, link := range []string{
		regexp.MustCompile(`https://\S+`).FindString(server.stderr()), strings.TrimSpace(r.serve("sheaf dashboard", "Ctrl-C").stdout()),
	} {
		answer, err := lender.Client().Get(link)
		r.must(err)
		r.must(answer.Body.Close())
		equal(r.t, "the status of "+link, answer.StatusCode, 200)
	}
}

func (r *manualReader) walkGrid() {
	r.exempt("sheaf server start [") // a synopsis
	r.startServer()
	server := r.grid
	r.swap("TOKEN", r.do("sheaf token worker"))
	r.grid = server.elsewhere()
	r.serve("sheaf worker start", "connected")
	r.grid = server
	r.untilSomeWorkerIsReady()
	contains(r.t, "the workers", r.do("sheaf worker list"), " ready ")
	r.grid = server.elsewhere()
	r.doUntil("")
	r.run("status").exits(3, "not logged in")
}

func (r *manualReader) walkOffice() {
	r.serve("sheaf server start", "INFO serving")
	r.do("sheaf token worker")
	// With the real sensors, whoever runs the tests would count as the owner.
	r.swap("--harvest", "--harvest --owner-check false --name desk")
	r.serve("SHEAF_JOIN=", "connected")
	r.untilWorker("desk", "ready")
	r.swap("1-3000", "1-3")
	r.do("sheaf run")
	equal(r.t, "a result", r.read("runs/3.csv"), "model\n")
	r.do("sheaf worker pause")
	r.untilWorker("desk", "owner")
	r.do("sheaf worker unpause")
	r.untilWorker("desk", "ready")
}

func (r *manualReader) walkUsers() {
	r.startServer()
	server := r.grid
	r.swap("TOKEN", r.do("sheaf token user"))
	r.grid = server.elsewhere()
	r.try("sheaf login").exits(0, "as alice")
	r.grid = server
	contains(r.t, "the audit log", r.doUntil(""), "user.create", "account alice")
}

func (r *manualReader) walkSharing() {
	r.save("version: 1", "grid.yaml")
	r.save("gridengine:", "orders.yaml")
	r.ok("config", "check", "orders.yaml")
	r.startServer("--config", "grid.yaml")
	contains(r.t, "the queues", r.ok("queues"), "main", "spare")
}

func (r *manualReader) walkAccounting() {
	r.withGrid()
	r.ok("run", "--", "true")
	e := r.take("sheaf usage")
	r.swap("--since 2026-11 --until 2026-11", "--since 2001-11 --until 2101-11")
	got, _, _ := strings.Cut(r.enter("", e, "").exits(0).stdout(), "\n")
	shown, _, _ := strings.Cut(e.shown, "\n")
	contains(r.t, "the columns", got, strings.Fields(shown)...)
}

func (r *manualReader) walkMonitoring() {
	r.exempt("scrape_configs:") // Prometheus reads it
	r.startServer()
	r.doUntil("")
	r.elsewhere().run("login", strings.TrimSpace(r.read("sheaf.token"))).exits(0, "as prometheus")
}

func (r *manualReader) walkFailover() {
	r.exempt("sheaf server start --listen :7433 --nats", "sheaf server start --listen :7433 --join TOKEN     # is told") // they need a NATS cluster
	first := r.grid
	r.swap(":7433", onLoopback())
	servers := []*process{r.serve("sheaf server start", "INFO serving")}
	job := r.submit("--name", "kept", "--sandbox", "--", "true")
	r.swap("TOKEN", r.do("sheaf token server"))
	join := r.take("sheaf server start --listen")
	for range 2 {
		r.grid = first.elsewhere()
		r.swap(":7433", onLoopback())
		servers = append(servers, r.enter("exec env ", join, ""))
		servers[len(servers)-1].says(" state=")
	}
	r.grid = first
	r.until("two servers to stand by", func() bool { return strings.Count(r.run("server", "list").stdout(), " standby ") == 2 })
	contains(r.t, "the servers", r.do("sheaf server list"), " leader ")

	r.do("sheaf server backup")
	for _, server := range servers {
		server.kill()
	}
	r.grid = first.elsewhere()
	r.do("sheaf server restore")
	r.serve("sheaf server start", "INFO serving")
	contains(r.t, "the restored job", r.ok("status", job), "kept")
}

func (r *manualReader) walkPilots() {
	r.exempt("sheaf pilot start command --name big") // it starts a worker on another host
	r.startServer()
	r.submit("--range", "1-20", "--sandbox", "--", "true")
	r.submit("--gpus", "1", "--sandbox", "--", "true")
	for _, pilots := range []struct{ example, submitted string }{
		{"sheaf pilot start slurm", "--partition batch --account lab\n"},
		{"sheaf pilot start gridengine", "-pe smp 8 -q long.q\n"},
		{"sheaf pilot start command", "-l ncpus=8,walltime=3600\n"},
	} {
		p := r.serve(pilots.example, "")
		r.until(pilots.submitted, func() bool { return p.ended() || strings.Contains(r.read("submitted"), pilots.submitted) })
		if strings.HasSuffix(pilots.example, "slurm") {
			r.until("the pilots' status", func() bool { return strings.Contains(r.run("pilot", "status", "slurm").stdout(), "left out") })
			r.hasLabels(r.take("name ").text, r.ok("pilot", "status", "slurm"))
		}
		p.signal(syscall.SIGTERM)
		p.exits(0)
	}
	contains(r.t, "the status", r.do("sheaf pilot status"), "slurm", "gridengine", "pbs")
}

func (r *manualReader) walkBroker() {
	r.withGrid()
	site := r.grid
	r.grid = site.elsewhere()
	r.serve("sheaf broker start", "INFO brokering")
	r.swap("PROVIDER_TOKEN", r.do("sheaf broker token provider"))
	r.swap("USER_TOKEN", r.do("sheaf broker token user"))
	r.grid = site
	r.do("sheaf broker login")
	r.serve("sheaf broker provide", "INFO providing")
	r.do("sheaf token user")
	// This worker has the server's account, so it takes no tasks but the owner's.
	r.swap("GRID_TOKEN", r.token("owner"))
	r.grid = site.elsewhere()
	r.doUntil("sheaf run")
	r.until("the provider to be ready", func() bool { return strings.Contains(r.ok("broker", "providers"), " ready ") })
	r.doUntil("")
	equal(r.t, "the delivered file", r.read("b c.wav.gz"), "second\n")
}

func (r *manualReader) walkAuto() {
	r.withGrid()
	job := r.submit(sh("test {} = 1 || { "+gate("never")+"; }", "--range", "1-2")...)
	r.ok("wait", job+".1")
	e := r.take("sheaf status")
	r.swap("12", job)
	status := r.enter("", e, "").exits(0).stdout()
	r.hasLabels(e.shown, status)
	contains(r.t, "the status", status, "auto: ", ", because ")
	r.ok("cancel", job)
}

func (r *manualReader) walkPolicies() {
	r.serve("sheaf server start", "policy=max-min")
	r.startWorker("w1", 2)
	r.ok("run", "--range", "1-3", "--", "true")
	r.swap("--job 12", "--job 1 --seeds 2")
	contains(r.t, "the output", r.doUntil(""), "MAKESPAN", "30\n")
	r.save("reflective:", "grid.yaml")
	r.ok("config", "check", "grid.yaml")
}

func (r *manualReader) walkForecast() {
	r.withGrid()
	record := "worker,up,down\nhub,0,864000\n"
	for day := range 10 {
		record += fmt.Sprintf("desk,%d,%d\n", day*86400, day*86400+30000+day*500)
	}
	r.write("office.csv", record)
	contains(r.t, "the output", r.doUntil(""), "WORKERS", "blume")
}

func (r *manualReader) walkLab() {
	contains(r.t, "the output", r.doUntil(""), "1,000 tasks", "heft", "min-min")
}

func (r *manualReader) walkScenarios() {
	r.save("title:", "first.yaml")
	contains(r.t, "the comparison", r.ok("lab", "compare", "first.yaml", "--seeds", "1"), "with snapshots", "cluster only")
	r.save("network:", "second.yaml")
	contains(r.t, "the run", r.ok("lab", "simulate", "second.yaml"), "from peers")
}

func (r *manualReader) walkPetri() {
	r.swap("--room 5", "--room 5 --events 10000")
	contains(r.t, "the output", r.doUntil(""), "2.966", "Policy application")
	contains(r.t, "the drawing", r.read("net.svg"), "digraph")
}
