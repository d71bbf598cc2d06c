package scenario

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"sheaf/internal/fuzztest"
	"sheaf/internal/lab/model"
)

var scenarioWords = append(strings.Split("name: |count: |speed: |vary: |every: |churn: |up: |down: |hours: |jitter: |owner: |first: |tasks: |length: |layers: |graph: |"+
	"times: |after: |sizes: |batch: |snapshot: |input: |cases: |pool: |jobs: |config: |uniform(|normal(|pareto(|choice(|0|1e12|1s|2d|1GB|null", "|"), fuzztest.YAML...)

var scenarioSeeds = []string{
	`title: T
seeds: 2
start: 1d
network: {server: 1GB/s, peers: off}
inputs: {db: {size: 1GB, shards: 2}}
pool:
  - {name: a, count: 2, speed: uniform(0.5, 2), vary: {every: 1h, speed: [1, 2]}, churn: {up: exponential(1h), down: 5m}, notice: 1s, cached: [db]}
  - {name: b, hours: 18:00-08:00, jitter: 1h, owner: {present: 1h, away: "pareto(1m, 2)", reaction: background, share: 0.5}}
jobs:
  - {name: j, tasks: 5, batch: 2, length: "lognormal(1m, 1)", sizes: 0.3, count: 2, every: 1m, input: db, snapshot: {every: 1m}}
  - {layers: {count: 2, width: 3, parents: 2}, length: "normal(5s, 1s)", cpus: "choice(1, 2)", user: ann, deadline: 1h}
cases: [{name: one}, {name: two, pool: {b: null}, jobs: {j: {tasks: 3}}}]
`,
	`config: {queues: {q: {}}, resources: {r: 1}}
pool:
  - speeds: |
      time,p,q
      0,1,2
      9,2,1
jobs:
  - {queue: q, resources: {r: 1}, graph: [{name: a, times: [1, 2]}, {name: b, times: [3, 4], after: {a: 1kB}, power: 2}]}
`,
	"pool: [{availability: \"worker,up,down\\nw,0,9\", first: 1}]\njobs: [{length: [1s, 2s]}]",
}

// FuzzScenario holds the worlds of each scenario that is taken to what the simulator relies on.
func FuzzScenario(f *testing.F) {
	for _, seed := range scenarioSeeds {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "scenario.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		study, ok := fuzztest.Parse(t, fuzztest.Words(text, scenarioWords), func(text string) (*Study, error) {
			if root, err := parseYAML(strings.NewReader(text)); err != nil || namesFile(root) {
				return &Study{}, err
			} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return Load(path, Overrides{})
		})
		if !ok {
			return
		}
		for _, c := range study.Cases {
			if !small(c) {
				continue
			}
			world, err := c.World(1)
			if err != nil {
				t.Fatal(err)
			}
			checkMachines(t, world.Machines)
			checkJobs(t, world.Jobs)
		}
	})
}

// namesFile reports whether loading a scenario could open another file.
func namesFile(n *yaml.Node) bool {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key, value := n.Content[i].Value, n.Content[i+1]
		isTable := (key == "speeds" || key == "availability") && !strings.Contains(strings.TrimSpace(value.Value), "\n")
		if value.Kind == yaml.ScalarNode && (isTable || key == "swf" || key == "workflow" || key == "config") {
			return true
		}
	}
	return slices.ContainsFunc(n.Content, namesFile)
}

func small(c *Case) bool {
	size := 0.0
	for _, g := range c.pool {
		size += float64(g.count)
	}
	for _, g := range c.jobs {
		tasks, edges := g.extent()
		size += tasks + edges
	}
	return size < 1000
}

func finite(numbers ...float64) bool {
	return !slices.ContainsFunc(numbers, func(n float64) bool { return !(n >= 0) || math.IsInf(n, 0) })
}

func checkMachines(t *testing.T, machines []model.Machine) {
	for _, m := range machines {
		if m.Slots < 1 || m.Memory < 0 || !finite(m.Speed, m.Benchmark, m.Link, m.Load) {
			t.Fatalf("a machine is %+v", m)
		}
		timelines := []model.Spans{m.Up}
		if m.Owner != nil {
			timelines = append(timelines, m.Owner.Present)
		}
		for _, next := range slices.DeleteFunc(timelines, func(s model.Spans) bool { return s == nil }) {
			spans := take(next, 5)
			for i, span := range spans {
				if !finite(span.From) || !(span.To > span.From) || i > 0 && span.From <= spans[i-1].To {
					t.Fatalf("%s has the spans %v", m.Name, spans)
				}
			}
		}
	}
}

func checkJobs(t *testing.T, jobs []model.Job) {
	for i, job := range jobs {
		fits := func(n int) bool { return n == 0 || n == len(job.Work) }
		if len(job.Work) == 0 || job.CPUs < 1 || job.At < jobs[max(i-1, 0)].At || !fits(len(job.Sizes)) || !fits(len(job.Powers)) || !fits(len(job.Parents)) ||
			!finite(slices.Concat(job.Work, job.Sizes, job.Powers, []float64{job.At, job.Requested, job.Output, job.TaskInput.Bytes})...) {
			t.Fatalf("job %d is %+v", i, job)
		}
	}
}
