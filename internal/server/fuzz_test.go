package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/fuzztest"
)

// caller makes requests over one connection, to a grid whose only worker is a drained stand-in. So no
// command is ever run. Job 1 has ended there, and job 2 is held.
type caller struct {
	token string
	*http.Transport
}

func newCaller(f *testing.F) caller {
	grid := newFixture(f)
	grid.fakeWorker("w1", 2, 0)
	grid.run("1-5", "echo", "{}")
	owner := grid.parse(grid.owner)
	c := caller{grid.owner, &http.Transport{DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return owner.Dial(ctx, "http/1.1") }}}
	f.Cleanup(c.CloseIdleConnections)
	for _, step := range [][2]string{{"POST /v1/workers/w1/drain"}, {"POST /v1/jobs", `{"command":["true"],"sandbox":true,"hold":true,"sources":[{"range":"0-90:10"}]}`}} {
		if status, answer := grid.request(step[0], grid.owner, "", step[1]); status != http.StatusOK {
			f.Fatal(answer)
		}
	}
	return c
}

// ask returns the answer to a request that is granted. The test fails if the server blames itself, or
// refuses without a reason. What waits for news is given up.
func (c caller) ask(t *testing.T, line, body string) (answer []byte, granted bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, "https://sheaf"+path, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		answer, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	}
	if ctx.Err() != nil {
		return nil, false
	} else if check(t, err); response.StatusCode == http.StatusOK {
		if trailer := fmt.Sprint(response.Trailer); strings.Contains(trailer, string(client.CodeInternal)) {
			t.Fatalf("%s ends with %s", line, trailer)
		}
		return answer, true
	}
	var refused struct{ Error client.Error }
	if json.Unmarshal(answer, &refused) != nil && len(answer) < 1<<20 || response.StatusCode >= http.StatusInternalServerError {
		t.Fatalf("%s with %.300q is answered with %d: %.300s", line, body, response.StatusCode, answer)
	}
	fuzztest.Refused(t, line+body, errors.New(refused.Error.Message))
	return nil, false
}

var bodyWords = strings.Fields(`0 -1 1e18 1e-9 9223372036854775807 null true "" {} [] {#} {a} \u0000 ../ "shell":true, "batch":"2", "nodes":2, "resident":true,
	"interactive":true, "gpus":0.5, "size":"{}", "power":"a", "resume":1, "after":[{"job":1}], "policy":"heft", "time_limit":1e18, "replicate":"on",
	"stdout":"{}", "script":"x", "deadline":"9999-12-31T23:59:59-23:00", "max_wait":1e18, "require":["load<1"], "queues":["default"], "bundles":["b"],`)

// FuzzBodies sends what a submitter can. A job that is accepted is then shown in every way.
func FuzzBodies(f *testing.F) {
	var routes []string
	for _, seed := range [][2]string{
		{"POST /v1/jobs", `{"command":["echo","{}","{a}"],"dir":"/d","sources":[{"range":"01-9:2"},{"names":["a"],"values":["1",{"base64":"/w=="}]}],"retries":1}`},
		{"POST /v1/jobs", `{"command":["x"],"outputs":["o{}"],"sources":[{"range":"1-5"}],"snapshot":{"paths":["s"],"every":1,"save":"s {}"},"after":[{"job":1,"for":"each"}]}`},
		{"POST /v1/workflows", `{"jobs":[{"name":"a","command":["x"],"outputs":["o"]},{"name":"b","command":["y"],"after":[{"name":"a","outputs":true}]}]}`},
		{"POST /v1/jobs/2/alter", `{"name":"n","priority":1,"cpus":1,"gpus":0,"labels":{"a":"b"},"env":["A=b"],"signals":{"stop":"INT"},"after":[]}`},
		{"POST /v1/lists", "[\"a\",\"b\"]\n[\"c\",{\"base64\":\"/w==\"}]\n"},
		{"POST /v1/inputs", `[{"path":"d","mode":493},{"path":"d/f","mode":420,"blob":"` + strings.Repeat("a", 64) + `","offset":0,"size":1}]`},
		{"POST /v1/inputs/expand", `{"sources":[{"values":["a*"]}],"inputs":["in/{}","*.txt"]}`},
		{"POST /v1/segments", `{"blob":"` + strings.Repeat("a", 64) + `","size":1}`},
		{"POST /v1/demand", `{"worker":{"name":"p","slots":2,"memory":9,"labels":{"a":"b"}},"time":60,"most":3}`},
	} {
		f.Add(uint8(len(routes)), seed[1])
		routes = append(routes, seed[0])
	}
	c := newCaller(f)
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		route := routes[int(which)%len(routes)]
		answer, granted := c.ask(t, route, fuzztest.Words(body, bodyWords))
		jobs := make([]client.Job, 1)
		if !granted || json.Unmarshal(answer, &jobs[0]) != nil && json.Unmarshal(answer, &jobs) != nil {
			return
		}
		for _, job := range slices.Backward(slices.DeleteFunc(jobs, func(job client.Job) bool { return job.ID == 0 })) {
			for _, view := range []string{"", "/why", "/tasks?limit=5", "/timeline"} {
				c.ask(t, fmt.Sprint("GET /v1/jobs/", job.ID, view), "")
			}
			if job.ID > 2 {
				c.ask(t, fmt.Sprint("POST /v1/jobs/", job.ID, "/cancel"), "")
				c.ask(t, fmt.Sprint("DELETE /v1/jobs/", job.ID), "")
			}
		}
	})
}

var queryWords = strings.Fields(`&tasks= &task= &from= &limit= &state= &cursor= &tail= &spans= &ended= &last= &since= &until= &by= &job= &work= &size= &output=
	&stream= &ordered=true &unfinished=true day week -1 0 9223372036854775807 -9223372036854775808 NaN 1e308 0001-01-01T00:00:00Z 9999-12-31T23:59:59Z`)

func FuzzQueries(f *testing.F) {
	var paths []string
	for _, seed := range []string{
		"jobs?ended=1", "jobs/1/tasks?tasks=1,2-5:2&limit=2&from=2", "jobs/2/tasks?state=held&from=15", "jobs/2/why?task=10", "jobs/1/timeline?limit=3",
		"jobs/1/logs?stream=stdout&tail=1", "jobs/1/events?ordered=true&cursor=1", "jobs/1/outputs?tasks=1", "jobs/1/failures?", "usage?by=user,day&since=2026-01-01T00:00:00Z",
		"usage/attempts?job=1", "forecast?", "activity?seconds=60", "availability?", "audit?last=1",
	} {
		path, query, _ := strings.Cut(seed, "?")
		f.Add(uint8(len(paths)), query)
		paths = append(paths, path)
	}
	c := newCaller(f)
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		query, _ := url.ParseQuery(fuzztest.Words(text, queryWords))
		query.Del("zone") // which can name a file
		c.ask(t, "GET /v1/"+paths[int(which)%len(paths)]+"?"+query.Encode(), "")
	})
}
