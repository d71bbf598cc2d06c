//go:build linux

package main

import (
	"os/exec"
	"testing"
)

func TestExampleBringsItsOwnPolicy(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a program of its own")
	}
	g := newGrid(t)
	program := g.path("own-policy")
	if out, err := exec.Command("go", "build", "-o", program, "../../examples/own-policy").CombinedOutput(); err != nil {
		t.Fatalf("building the example: %v\n%s", err, out)
	}
	own := func(args ...string) string {
		cmd := g.command(args...)
		cmd.Path = program
		return g.launch(cmd).exits(0).stdout()
	}
	contains(t, "the policies", own("policies"), "\npack ")
	equal(t, "the output", own("run", "--policy", "pack", "--range", "1-9", "--keep-order", "--", "echo", "{}"), numbers(9))
	contains(t, "the simulation", own("lab", "simulate", "--policy", "pack", "--tasks", "4", "--length", "1", "--slots", "2"), "pack: 4 tasks")

	// The plain build can still replay a job that ran under it.
	server := g.command("server", "start", "--slots", "1", "--policy", "pack")
	server.Path = program
	g.launch(server).says("policy=pack")
	job := g.submit("--", "true")
	g.ok("wait", job)
	for _, command := range []string{"simulate", "compare"} {
		contains(t, "the replay", g.run("lab", command, "--job", job).exits(0, "this build lacks pack").stdout(), "auto")
	}
}
