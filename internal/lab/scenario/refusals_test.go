package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestBadScenariosAreRefusedInPlainWords(t *testing.T) {
	aliases := "a0: &a0 [x, x]\n"
	for i := range 60 {
		aliases += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	pool := func(keys string) string { return aJob + "pool: [{" + keys + "}]" }
	job := func(keys string) string { return aPool + "jobs: [{" + keys + "}]" }
	for _, c := range [][2]string{
		{"", "it is empty"},
		{"a: 1\nb: c: d", "line 2: mapping values are not allowed in this context (it is not valid YAML)"},
		{"pool:\n\t- {}", "spaces and not tabs"},
		{"- a", "line 1: the scenario is a list"},
		{aliases, "counting each use of an alias"},
		{"a: &a [*a]", "line 1: the anchor a contains itself"},
		{aJob + "---\n" + aPool, "line 2: a second document"},
		{aJob + aJob, "line 2: jobs was already given on line 1"},
		{"new: 1\nversion: 2", "line 2: the scenario is of version 2"},
		{aJob, "there is no pool"},
		{aJob + "pool:", "line 2: pool has no value"},
		{aJob + "pool: [3]\ncases: [{name: a, pool: {worker: {count: 1}}}]", `line 2: a group of workers is "3"`},
		{aJob + aPool + "start: 1h", "line 3: start has no effect"},
		{aJob + aPool + "network: {link: 1Gb/s}", "must be a bandwidth"},
		{aJob + aPool + "replicate: maybe", "must be on or off"},
		{aJob + aPool + "cases: [{name: a}, {name: a}]", "line 3: each case needs a name of its own"},
		{aJob + aPool + "cases: [{name: a, pool: {lab: {}}}]", `line 3: pool has no group named "lab"`},
		{aJob + aPool + "cases: [{name: a, jobs: {job: {batch: 0}}}]", `line 3: batch is "0"`},
		{aJob + "pool:\n- speeds: |\n    time,a\n    0,x\n", `s.yaml: line 5: in column a, the speed is "x"`},
		{aJob + "pool: [{count: 100000}, {}]", "the pool has 100001 workers"},
		{pool("count: 1.5"), `line 2: count is "1.5", and must be a whole number`},
		{job("length: 1, input: db"), "or a name under inputs"},
		{job("length: 1, task-input: db, batch: 2") + "\ninputs: {db: 1GB}", "batch does not go with a named task-input"},
		{aJob + aPool + "inputs: {db: 1GB}", "line 3: db has no effect"},
		{aJob + aPool + "inputs: {1GB: 1GB}", "must begin with a letter"},
		{aJob + aPool + "inputs: {db: {shards: 2}}", "db needs the key size"},
		{aJob + aPool + "network: {peers: off}", "peers has no effect"},
		{aJob + aPool + "network: {push: on}", "push has no effect"},
		{pool("cached: [db]"), "must be a name under inputs"},
		{pool("input-cache: 1GB"), "input-cache has no effect"},
		{pool("speed: 0"), `line 2: speed is "0"`},
		{pool("memory: 8"), "a size with its unit"},
		{pool("speeds: no.csv"), "no.csv: no such file"},
		{pool("availability: up.csv, first: 3"), "from 1 to 2"},
		{pool("churn: {up: 1ms, down: 1}"), "at least 100ms on average"},
		{pool("churn: {up: 1}"), "churn needs the key down"},
		{pool("churn: {up: 1, down: 1}") + "\nstart: 10000d", "times before the start"},
		{pool("vary: {every: 1, speed: 0}"), "above 0 on average"},
		{pool("hours: 8-18"), "a part of the day"},
		{pool("hours: 08:00-09:00, jitter: 30m"), "less than half"},
		{pool("notice: 1"), "needs workers that leave"},
		{pool("owner: {hours: 08:00-09:00, suspend-for: 1m}"), "suspend-for has no effect unless the reaction is suspend"},
		{job("size: 1"), `line 2: a group of jobs has no key "size"`},
		{job("tasks: 1"), "needs one of the keys"},
		{job("length: gauss(1, 2)"), "the distributions are"},
		{job("length: uniform(2, 1)"), "the smaller first"},
		{job("length: uniform(2)"), "write uniform(LEAST, MOST)"},
		{job("length: []"), "is an empty list"},
		{job("length: -1"), "write a duration"},
		{job("length: 1, every: 1"), "every has no effect"},
		{job("length: 1, tasks: 10000000, count: 2"), "over the limit"},
		{job("length: 1, layers: {count: 9999999, width: 9999999}"), "over the limit"},
		{job("swf: a.swf, cpus: 2"), "cpus does not go with swf"},
		{job("length: 1, user: ann lee"), "must be one name"},
		{job("length: 1, queue: []"), "queue is an empty list"},
		{job("length: 1, resources: {solver: 0}"), `line 2: solver is "0"`},
		{job("length: 1, resources: {cpus: 1}"), "cpus is no countable resource"},
		{job("length: 1, nodes: 2, snapshot: {every: 1m}"), "snapshot does not go with nodes"},
		{pool("resources: {solver: 1}") + "\nconfig: {resources: {solver: 1}}", "line 2: solver is a resource of the whole grid"},
		{aJob + aPool + "config:\n  users: {a: {shares: 0}}", "line 4: shares must be more than 0"},
		{aJob + aPool + "config: no.yaml", "no.yaml: no such file"},
		{aJob + aPool + "config: [a]", "line 3: config is a list"},
		{job("graph: []"), "is an empty list"},
		{job("graph: [{name: a, length: 1, after: b}]"), `after names "b"`},
		{job("graph: [{name: a, length: 1, after: a}]"), "line 2: the tasks form a cycle, in which each waits for the next: a -> a"},
		{job("graph: [{name: a, times: [1]}]"), "line 2 has times for 1 worker, and the pool has 2"},
	} {
		path := write(t, c[0])
		if _, err := Load(path, Overrides{}); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200s\ngot %v, want %s", c[0], err, c[1])
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	one, hour := []int{1}, time.Hour
	for want, o := range map[string]Overrides{
		"--tasks needs --length":           {Tasks: 1, Slots: one},
		"--length needs --tasks":           {Length: "1", Slots: one},
		`--length is "soon"`:               {Tasks: 1, Length: "soon", Slots: one},
		"--swf and --workflow":             {SWF: "a", Workflow: "b"},
		"--slots and --speeds":             {Slots: one, Speeds: "a"},
		"--slots is 0":                     {Slots: []int{0}},
		"--start goes with --availability": {Slots: one, Start: &hour},
		"there is no pool: give --slots":   {Tasks: 1, Length: "1"},
		"there is no workload":             {Slots: one},
	} {
		if _, err := Load("", o); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
