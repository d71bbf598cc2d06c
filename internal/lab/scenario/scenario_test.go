package scenario

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"sheaf/internal/lab/model"
)

const (
	aPool = "pool: [{count: 2}]\n"
	aJob  = "jobs: [{length: 1}]\n"
)

// write saves a scenario beside some small traces.
func write(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"s.yaml": text,
		"up.csv": "worker,up,down\na,0,10\nb,5,20\n",
		"a.swf":  "1 5 0 10 2 -1 -1 2 20 -1 1 1 1 1 1 1 -1 -1\n2 9 0 10 1 -1 -1 1 20 -1 1 1 1 1 1 1 -1 -1\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "s.yaml")
}

func load(t *testing.T, text string, o Overrides) *Study {
	t.Helper()
	study, err := Load(write(t, text), o)
	if err != nil {
		t.Fatal(err)
	}
	return study
}

func world(t *testing.T, c *Case, seed uint64) *model.World {
	t.Helper()
	w, err := c.World(seed)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func only(t *testing.T, text string) *model.World {
	t.Helper()
	return world(t, load(t, text, Overrides{}).Cases[0], 1)
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func take[T any](next func() (T, bool), n int) (all []T) {
	for range n {
		if item, ok := next(); ok {
			all = append(all, item)
		}
	}
	return all
}

func TestEveryPlainKeyReachesTheWorld(t *testing.T) {
	study := load(t, `
version: 1
title: T
description: D
policies: [fcfs, replica]
seeds: 3
policy: p
order: o
replicate: off
latency: 1ms
interval: 15
network: {server: 100MB/s, link: 1KiB/s}
pool: [{name: m, slots: 2, speed: 3, benchmark: 4, memory: 1KiB, cpu-cache: 5B, load: 0.5, labels: {site: a}}]
jobs:
  - {name: j, at: 1m, length: [1, 2, 3, 4], batch: 2, power: 7, cpus: 2, memory: 9B, time-limit: 1h, priority: -1, max-running: 5,
     startup: 2s, input: 1kB, task-input: 10B, output: 20B, snapshot: {every: 10m, pause: 5s, size: 2B}}
`, Overrides{})
	c := study.Cases[0]
	equal(t, study, &Study{Title: "T", Description: "D", Policies: []string{"fcfs", "replica"}, Policy: "p", Seeds: 3, Cases: []*Case{c}})
	equal(t, []any{c.Name, c.Policy, c.Order, c.Replicate, c.Random()}, []any{"", "p", "o", "off", false})
	w := world(t, c, 1)
	equal(t, w, &model.World{
		Latency: 0.001, Interval: 15, Network: model.Network{Server: 1e8, Link: 1024},
		Machines: []model.Machine{{Name: "m", Slots: 2, Speed: 3, Benchmark: 4, Memory: 1024, Cache: 5, Load: 0.5, Labels: map[string]string{"site": "a"}}},
		Jobs: []model.Job{{
			Name: "j", Origin: w.Jobs[0].Origin, At: 60, Work: []float64{3, 7}, Sizes: []float64{3, 7}, Powers: []float64{7, 7},
			CPUs: 2, Memory: 9, Requested: 3600, Priority: -1, MaxRunning: 5, Startup: 2, Output: 40,
			Input: model.Input{Bytes: 1000}, TaskInput: model.Input{Bytes: 20},
			Snapshot: &model.Snapshot{Every: 600, Pause: 5, Bytes: 2},
		}},
	})
}

func TestPushGoesWithAGraph(t *testing.T) {
	c := load(t, aPool+"network: {push: on}\njobs: [{length: 1, layers: {count: 2, width: 1}}]", Overrides{}).Cases[0]
	equal(t, world(t, c, 1).Network, model.Network{Push: true})
}

func TestNamedInputs(t *testing.T) {
	w := world(t, load(t, `
network: {peers: off}
inputs: {db: 1GB, parts: {size: 2MB, shards: 8}}
pool: [{link: 5MB/s, listen: off, input-cache: 3GB, cached: [parts, db]}]
jobs: [{length: 1, input: db, task-input: parts}]
`, Overrides{}).Cases[0], 1)
	db, parts := model.Input{Name: "db", Bytes: 1e9}, model.Input{Name: "parts", Bytes: 2e6, Shards: 8}
	equal(t, w.Network, model.Network{NoPeers: true})
	equal(t, w.Machines, []model.Machine{{Name: "worker", Slots: 1, Speed: 1, Link: 5e6, NoListen: true, InputCache: 3e9, Cached: []model.Input{parts, db}}})
	equal(t, []model.Input{w.Jobs[0].Input, w.Jobs[0].TaskInput}, []model.Input{db, parts})
}

func TestTimelines(t *testing.T) {
	const h = 3600
	m := only(t, aJob+`
pool:
  - {hours: 18:00-08:00, notice: 10s}
  - {hours: 08:00-12:00, churn: {up: 2h, down: 1h}}
  - {speed: 2, vary: {every: 1m, speed: [1, 0]}, owner: {away: 2h, present: 1h, reaction: suspend, suspend-for: 1m}}
  - {availability: up.csv, first: 1, speed: 3}
  - speeds: |
      time,p
      0,3
      5,1
`).Machines
	equal(t, take(m[0].Up, 2), []model.Span{{To: 8 * h}, {From: 18 * h, To: 32 * h}})
	equal(t, m[0].Notice, 10.0)
	equal(t, take(m[1].Up, 3), []model.Span{{From: 8 * h, To: 10 * h}, {From: 11 * h, To: 12 * h}, {From: 32 * h, To: 34 * h}})
	equal(t, take(m[2].Steps, 2), []model.Step{{At: 60}, {At: 120, Speed: 2}})
	equal(t, take(m[2].Owner.Present, 2), []model.Span{{From: 2 * h, To: 3 * h}, {From: 5 * h, To: 6 * h}})
	equal(t, []any{m[2].Owner.Reaction, m[2].Owner.Patience}, []any{model.Suspend, 60.0})
	equal(t, []any{m[3].Name, m[3].Speed, take(m[3].Up, 9)}, []any{"a", 3.0, []model.Span{{To: 10}}})
	equal(t, []any{m[4].Name, m[4].Speed, take(m[4].Steps, 9)}, []any{"p", 3.0, []model.Step{{At: 5, Speed: 1}}})
}

func TestDrawnSpansNeverTouch(t *testing.T) {
	for _, m := range only(t, aJob+`
pool:
  - {count: 9, hours: 00:30-23:00, jitter: 44m, churn: {up: choice(0, 9h), down: choice(0, 1h)}}
  - {count: 9, churn: {up: pareto(1, 0.1), down: lognormal(1, 10)}}
`).Machines {
		last := -1.0
		for _, s := range take(m.Up, 2000) {
			if !(s.From > last && s.To > s.From && s.From >= 0) {
				t.Fatalf("%s has %v after %v", m.Name, s, last)
			}
			last = s.To
		}
	}
}

func TestDistributionsHaveTheirMeans(t *testing.T) {
	for text, want := range map[string]float64{
		"uniform(1m, 3m)": 120, "normal(100, 10)": 100, "normal(0, 1)": math.Sqrt(2 / math.Pi), "exponential(1h)": 3600,
		"lognormal(10, 0.5)": 10 * math.Exp(0.125), "pareto(3, 4)": 4, "choice(1, 1, 4)": 2, "[1, 5]": 3,
	} {
		got := mean(world(t, load(t, aPool, Overrides{Tasks: 50_000, Length: text}).Cases[0], 1).Jobs[0].Work)
		if math.Abs(got/want-1) > 0.02 {
			t.Errorf("%s has a mean of %g, want %g", text, got, want)
		}
	}
}

func TestCasesShareTheirLuck(t *testing.T) {
	study := load(t, `
pool:
  - {name: first}
  - {count: 3, speed: uniform(1, 2), churn: {up: exponential(1h), down: 1m}, owner: {hours: 08:00-18:00, suspend-for: 1m}}
jobs: [{name: sweep, tasks: 10, length: exponential(1m), sizes: 0.3}]
cases:
  - name: plain
  - {name: other, pool: {first: null, worker2: {count: 5, owner: {reaction: suspend}}}, jobs: {sweep: {batch: 10, sizes: null}}}
`, Overrides{})
	a, b := world(t, study.Cases[0], 7), world(t, study.Cases[1], 7)
	equal(t, []any{len(a.Machines), len(b.Machines), b.Machines[0].Owner.Reaction, study.Cases[0].Random()}, []any{4, 5, model.Suspend, true})
	equal(t, a.Machines[3].Speed, b.Machines[2].Speed)
	equal(t, take(a.Machines[3].Up, 5), take(b.Machines[2].Up, 5))
	equal(t, mean(a.Jobs[0].Work), b.Jobs[0].Sizes[0]/10)
	if reflect.DeepEqual(a.Jobs[0].Work, a.Jobs[0].Sizes) || reflect.DeepEqual(a.Jobs, world(t, study.Cases[0], 8).Jobs) {
		t.Error("the sizes have no error, or the seed no effect")
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			again, _ := study.Cases[0].World(7)
			equal(t, again.Jobs, a.Jobs)
		})
	}
	group.Wait()
}

func TestGraphs(t *testing.T) {
	jobs := only(t, aPool+`
jobs:
  - graph: [{name: b, times: [4, 2], after: {a: 18B}}, {name: a, times: [1, 3], power: 3}, {name: c, times: [1, 1], after: [a, b]}]
  - {layers: {count: 4, width: 5, parents: 3, data: 1B}, length: 1}
`).Jobs
	equal(t, []any{jobs[0].Work, jobs[0].Powers, jobs[0].Times}, []any{[]float64{2, 1, 1}, []float64{0, 3, 0}, [][]float64{{4, 2}, {1, 3}, {1, 1}}})
	equal(t, jobs[0].Parents, [][]model.Edge{{{Parent: 1, Bytes: 18}}, nil, {{Parent: 1}, {Parent: 0}}})
	equal(t, len(jobs[1].Work), 20)
	for task, edges := range jobs[1].Parents {
		equal(t, len(edges), min(task/5, 1)*3)
		for i, e := range edges {
			if e.Parent/5 != task/5-1 || e.Bytes != 1 || i > 0 && e.Parent <= edges[i-1].Parent {
				t.Errorf("task %d has the parents %v", task, edges)
			}
		}
	}
}

func TestStreamsAreMergedByArrival(t *testing.T) {
	var got []any
	for _, job := range only(t, aPool+`
jobs:
  - &stream {name: s, count: 2, every: 3, tasks: 1, length: [10, 29]}
  - {swf: a.swf, at: 1, priority: 2}
  - {<<: *stream, name: t, at: 9}
`).Jobs {
		got = append(got, job.Name, int(job.At), int(job.Work[0]), job.Priority)
	}
	equal(t, got, []any{"s-1", 0, 10, 0, "1", 1, 10, 2, "s-2", 3, 29, 0, "2", 5, 10, 2, "t-1", 9, 10, 0, "t-2", 12, 29, 0})
}

func TestOverrides(t *testing.T) {
	given := Overrides{Jobs: []model.Job{{Name: "real", Work: []float64{1}, CPUs: 1}}, Machines: []model.Machine{{Name: "w", Slots: 3, Speed: 2}}}
	const text = "latency: 1\npool: [{speeds: missing.csv}]\njobs: [{swf: missing.swf}]\n"
	equal(t, world(t, load(t, text, given).Cases[0], 1), &model.World{Latency: 1, Jobs: given.Jobs, Machines: given.Machines})

	given.Tasks, given.Length, given.Slots = 2, "5", []int{1, 8}
	cases := load(t, text+"cases: [{name: a}, {name: b, latency: 2}]", given).Cases
	equal(t, []string{cases[0].Name, cases[3].Name}, []string{"a, 1 slot", "b, 8 slots"})
	w := world(t, cases[3], 1)
	equal(t, []any{w.Latency, w.Machines[0].Slots, w.Jobs[0].Work, cases[3].Random()}, []any{2.0, 8, []float64{5, 5}, false})
}

func TestTheDocumentedExampleLoads(t *testing.T) {
	page, err := os.ReadFile("../../../docs/scenarios.md")
	equal(t, err, nil)
	_, example, _ := strings.Cut(string(page), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	equal(t, len(load(t, example, Overrides{}).Cases), 3)
}

func BenchmarkMillionTasks(b *testing.B) {
	study, err := Load("", Overrides{Tasks: 1_000_000, Length: "lognormal(10m, 1)", Slots: []int{8}})
	for err == nil && b.Loop() {
		_, err = study.Cases[0].World(1)
	}
	if err != nil {
		b.Fatal(err)
	}
}
