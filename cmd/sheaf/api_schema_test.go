//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"sheaf/internal/relay"
)

// conformance makes requests, and checks them and their answers against the description that the server gives.
type conformance struct {
	*grid
	bearer   string
	document any
	schemas  *jsonschema.Compiler
	routes   *http.ServeMux
	// untried has the routes that have not yet succeeded.
	untried map[string]bool
}

func newConformance(g *grid) *conformance {
	c := &conformance{grid: g, bearer: g.token("owner"), schemas: jsonschema.NewCompiler(), routes: http.NewServeMux(), untried: map[string]bool{}}
	text := strings.TrimPrefix(g.fetch(g.serverAddress(), "GET /v1/openapi.json", c.bearer), "200 ")
	g.must(json.Unmarshal([]byte(text), &c.document))
	for _, schema := range c.at("components", "schemas") {
		// What a later version may add, this one must not have.
		if s := schema.(map[string]any); s["properties"] != nil {
			s["additionalProperties"] = false
		} else if values, open := s["x-extensible-enum"]; open {
			s["enum"] = values
		}
	}
	c.schemas.AssertFormat()
	c.schemas.AssertContent()
	g.must(c.schemas.AddResource("urn:sheaf", c.document))
	for path := range c.at("paths") {
		for method := range c.at("paths", path) {
			route := strings.ToUpper(method) + " " + path
			c.routes.Handle(route, http.NotFoundHandler())
			c.untried[route] = true
		}
	}
	return c
}

// at is an object in the description, or nil.
func (c *conformance) at(keys ...string) map[string]any {
	object, _ := c.document.(map[string]any)
	for _, key := range keys {
		object, _ = object[key].(map[string]any)
	}
	return object
}

// validate checks a body against the content that is described at some keys.
func (c *conformance) validate(what, media, body string, keys ...string) {
	c.t.Helper()
	switch keys = append(keys, "content", media); {
	case c.at(keys...) == nil:
		c.t.Fatalf("%s is %s, which is not described", what, media)
	case media == "application/jsonl" && body == "":
		c.t.Fatalf("%s has no lines, so it shows nothing", what)
	case media == "application/jsonl":
		body = "[" + strings.ReplaceAll(strings.TrimSpace(body), "\n", ",") + "]"
	case media != "application/json":
		return
	}
	pointer := "urn:sheaf#"
	for _, key := range append(keys, "schema") {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	schema, err := c.schemas.Compile(pointer)
	c.must(err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err = cmp.Or(err, schema.Validate(value)); err != nil {
		c.t.Errorf("%s does not fit: %v\n%s", what, err, tail(body))
	}
}

// expect makes a request that must get a status, and returns the answer.
func (c *conformance) expect(status int, line, body string, headers ...string) string {
	c.t.Helper()
	response := c.request(c.serverAddress(), line, c.bearer, body, headers...)
	defer response.Body.Close()
	_, route := c.routes.Handler(response.Request)
	method, path, _ := strings.Cut(route, " ")
	method = strings.ToLower(method)
	var answer []byte
	var err error
	if response.StatusCode == http.StatusOK && strings.HasSuffix(route, "/returns") { // it has no end
		answer, err = bufio.NewReader(response.Body).ReadBytes('\n')
	} else if response.StatusCode != http.StatusSwitchingProtocols {
		answer, err = io.ReadAll(response.Body)
	}
	if c.must(err); response.StatusCode != status || route == "" {
		c.t.Fatalf("%s, described as %q: got %d %s, want %d", line, route, response.StatusCode, answer, status)
	}
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if status >= 400 {
		c.validate("the refusal of "+line, media, string(answer), "components", "responses", "Refused")
		return string(answer)
	}
	if request := c.at("paths", path, method, "requestBody"); body == "" && request["required"] == true || body != "" && request == nil {
		c.t.Errorf("%s succeeds with the body %q, against its description", line, body)
	} else if body != "" {
		for media := range c.at("paths", path, method, "requestBody", "content") {
			c.validate("the body of "+line, media, body, "paths", path, method, "requestBody")
		}
	}
	if keys := []string{"paths", path, method, "responses", fmt.Sprint(status)}; media != "" || c.at(keys...) == nil {
		c.validate("the answer to "+line, media, string(answer), keys...)
	}
	delete(c.untried, route)
	return string(answer)
}

// call makes a request that must succeed, with a body that is put together as by Sprintf.
func (c *conformance) call(line, body string, args ...any) string {
	c.t.Helper()
	return c.expect(http.StatusOK, line, fmt.Sprintf(body, args...))
}

func (c *conformance) get(paths ...string) {
	c.t.Helper()
	for _, path := range paths {
		c.call("GET "+path, "")
	}
}

// field is a property of an answer, as text.
func (c *conformance) field(name, answer string) string {
	c.t.Helper()
	var object map[string]any
	c.must(json.Unmarshal([]byte(answer), &object))
	return fmt.Sprint(object[name])
}

// job submits one, and returns its path.
func (c *conformance) job(spec string, args ...any) string {
	c.t.Helper()
	return "/v1/jobs/" + c.field("id", c.call("POST /v1/jobs", spec, args...))
}

func TestAnswersFitTheDescription(t *testing.T) {
	c := newConformance(startGrid(t))
	// An empty grid is where a list is most likely to be null.
	c.get("/v1/forecast", "/v1/activity", "/v1/availability", "/v1/shares", "/v1/queues", "/v1/servers", "/v1/config", "/v1/openapi.json", "/metrics", "/healthz")
	c.tryWaitingJobs()
	c.startWorker("w1", 2, "--resource", "licence=2")
	c.tryRunningJobs(c.tryFiles())
	c.get("/v1/forecast", "/v1/activity?seconds=60", "/v1/availability?worker=w1&zone=3600", "/v1/shares", "/v1/queues", "/v1/resources", "/v1/workers",
		"/v1/usage", "/v1/usage?by=day,user,job,queue,worker", "/v1/usage/attempts", "/v1/backup")
	c.tryAdministration()
	for route := range c.untried {
		t.Errorf("this test has no successful request for %s: add one", route)
	}
}

func (c *conformance) tryWaitingJobs() {
	job := c.job(`{"command": ["echo", {"base64": "/w=="}, "{}"], "sources": [{"range": "1-9"}], "dir": "/tmp", "host": "far", "labels": {"a": "b"}}`)
	c.get("/v1/jobs", job, job+"/tasks", job+"/why", job+"/why?task=2", job+"/timeline")
	c.call("POST /v1/demand", `{"worker": {"slots": 2}, "most": 3}`)
	c.call("POST "+job+"/proof", `{"file": ".sheaf-proof-0123456789abcdef"}`)
	c.call("POST "+job+"/alter", `{"priority": 1, "deadline": "2100-01-01T00:00:00Z", "require": []}`)
	for _, action := range []string{"hold", "suspend", "release", "cancel"} {
		c.call("POST "+job+"/"+action, `{"tasks": "1-2"}`)
	}
	c.call("POST "+job+"/retry", `{"tasks": "1", "cancelled": true}`)
	c.expect(http.StatusConflict, "DELETE "+job, "")
	c.call("POST "+job+"/cancel", "")
	c.call("DELETE "+job, "")
	c.expect(http.StatusNotFound, "GET "+job, "")
	c.expect(http.StatusBadRequest, "POST /v1/workflows", `{"jobs": [{"name": "empty"}]}`)
}

// tryFiles returns a list of inputs, and leaves the bundle "db".
func (c *conformance) tryFiles() (inputs string) {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("data")))
	c.call("POST /v1/blobs/missing", `[%q]`, hash)
	c.call("PUT /v1/blobs/"+hash, "data")
	segments := c.field("list", c.call("POST /v1/segments", `{"blob": %q, "size": 4}`, hash))
	bundle := c.call("POST /v1/inputs", `[{"path": "db/a", "mode": 420, "list": %q}, {"path": "db/b", "mode": 420, "blob": %q, "offset": 1, "size": 2}]`, segments, hash)
	c.call("PUT /v1/bundles/db", "%s", bundle)
	c.get("/v1/bundles")
	items := c.field("list", c.call("POST /v1/lists", `["a"]`+"\n"+`["b"]`))
	c.call("POST /v1/inputs/expand", `{"sources": [{"list": %q}], "inputs": ["{}.txt", "all"], "bundles": ["db"]}`, items)
	return c.field("list", c.call("POST /v1/inputs", `[{"path": "linux-amd64/in", "mode": 420, "blob": %q}]`, hash))
}

func (c *conformance) tryRunningJobs(inputs string) {
	job := c.job(`{"command": ["echo {} | tee out{} >&2; test {} != 2"], "shell": true, "sources": [{"range": "1-3"}], "size": "{}",
		"input_list": %q, "bundles": ["db"], "outputs": ["out{}"], "snapshot": {"paths": ["state"]}, "resources": {"licence": 1}}`, inputs)
	c.get(job+"/events?output=whole", job+"/tasks", job+"/failures", job+"/logs", job+"/outputs", job+"/why", job+"/timeline")
	c.call("DELETE /v1/bundles/db", "")
	var jobs []struct{ ID int }
	c.must(json.Unmarshal([]byte(c.call("POST /v1/workflows", `{"jobs": [
		{"name": "a", "command": ["false", "{}"], "sources": [{"values": ["x", "y"]}], "batch": "2", "sandbox": true},
		{"name": "b", "command": ["true"], "after": [{"name": "a", "for": "success"}], "sandbox": true}]}`)), &jobs))
	stranded := fmt.Sprint("/v1/jobs/", jobs[1].ID)
	c.get(stranded+"/events?output=none", stranded+"/failures")

	resident := c.job(`{"command": ["in", "f"], "resident": true, "input_list": %q, "require": ["cores > 100000"]}`, inputs)
	c.call("POST "+resident+"/calls", `{"first": 1, "arguments": ["AA=="]}`)
	c.get(resident, resident+"/why")
	c.call("POST "+resident+"/cancel", "")
	c.get(resident + "/returns")

	shell := c.job(`{"command": ["cat"], "interactive": true, "sandbox": true}`)
	c.until("the job to be attachable", func() bool {
		response := c.request(c.serverAddress(), "GET "+shell, c.bearer, "")
		defer response.Body.Close()
		status, err := io.ReadAll(response.Body)
		return err == nil && c.field("state", string(status)) == "running"
	})
	c.get(shell+"/tasks", shell+"/timeline", "/v1/usage/attempts", "/v1/jobs?ended=-1")
	c.expect(http.StatusSwitchingProtocols, "POST "+shell+"/attach", "", "Connection", "Upgrade", "Upgrade", relay.Protocol)
}

func (c *conformance) tryAdministration() {
	c.call("POST /v1/workers/w1/drain", `{"now": true}`)
	for _, action := range []string{"resume", "revoke", "approve"} {
		c.call("POST /v1/workers/w1/"+action, "")
	}
	c.call("POST /v1/pilots", `{"name": "p1", "lifetime": 60}`)
	c.call("DELETE /v1/pilots/p1", "")

	second := onLoopback()
	c.elsewhere().start("server", "start", "--listen", second, "--join", c.token("server"))
	c.until("a second server", func() bool { return strings.Contains(c.call("GET /v1/servers", ""), second) })
	c.call("DELETE /v1/servers/"+second, "")

	token := c.call("POST /v1/tokens", `{"kind": "user", "user": "alice", "role": "viewer", "lifetime": 600}`)
	c.call("PATCH /v1/users/alice", `{"role": "user", "account": "alice"}`)
	c.get("/v1/users", "/v1/tokens", "/v1/whoami", "/v1/audit")
	owner := c.bearer
	c.bearer = c.field("token", token)
	c.expect(http.StatusForbidden, "GET /v1/users", "")
	c.bearer = c.field("token", c.call("POST /v1/login", `{"host": "laptop"}`))
	c.call("POST /v1/logout", "")
	c.expect(http.StatusUnauthorized, "GET /v1/whoami", "")
	c.bearer = owner
	c.call("DELETE /v1/tokens/"+c.field("id", token), "")
	c.call("DELETE /v1/users/alice", "")
}
