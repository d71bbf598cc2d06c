//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sheaf/client"
)

func TestRunPrintsEveryTaskAsJSON(t *testing.T) {
	g := newGrid(t)
	g.write("items", "good\nbad\nthird\nfourth\n")
	run := g.run(append([]string{"run"}, sh("echo out {}; echo err >&2; test {} = good", "--each", "items", "--json", "--slots", "1", "--max-running", "1", "--max-failures", "1")...)...)
	var got []string
	for line := range strings.Lines(run.exits(1).stdout()) {
		var task struct {
			client.Task
			Stdout, Stderr string
		}
		g.must(json.Unmarshal([]byte(line), &task))
		got = append(got, fmt.Sprintf("%d %s %s %q %q", task.Index, task.Item, task.State, task.Stdout, task.Stderr))
	}
	equal(t, "the tasks", strings.Join(got, "\n"), `1 good succeeded "out good\n" "err\n"
2 bad failed "out bad\n" "err\n"
3 third cancelled "" ""
4 fourth cancelled "" ""`)
}

func TestTasksWithoutAnAttemptHaveTheirItems(t *testing.T) {
	g := startGrid(t)
	g.write("items", "a\nb\nc\nd\ne\n")
	job := g.submit("--each", "items", "--", "echo", "{}")
	g.ok("cancel", job+".2-3")
	var got []string
	for _, task := range g.tasks(job) {
		got = append(got, fmt.Sprint(task.Index, " ", task.Item, " ", task.State))
	}
	equal(t, "the tasks", strings.Join(got, ", "), "1 a waiting, 2 b cancelled, 3 c cancelled, 4 d waiting, 5 e waiting")

	c, err := client.New(g.token("owner"))
	g.must(err)
	defer c.Close()
	got = nil
	for task, err := range c.Tasks(t.Context(), g.status(job).ID, client.TasksOptions{Singly: true, From: 2, Limit: 3}) {
		g.must(err)
		got = append(got, string(task.Item))
	}
	equal(t, "a page that ends within a run", strings.Join(got, " "), "b c d")
}
