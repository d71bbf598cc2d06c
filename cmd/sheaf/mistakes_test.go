//go:build linux

package main

import (
	"os"
	"syscall"
	"testing"
)

// This file has slips of the hand that must cost nothing.

func TestWorkerLeavesSomebodysDirectoryAlone(t *testing.T) {
	g := startGrid(t)
	g.create("mine/cache/notes", 0o600, "kept")
	g.run(g.workerArgs("w", 1, "--dir", g.path("mine"))...).exits(1, "mine/cache is not a worker's")
	equal(t, "the files", g.listing("mine"), "cache/notes=kept\n")
	g.run(g.workerArgs("w", 1, "--cache", "0")...).exits(2, "--cache", "more than 0")
}

func TestRefusedJoinKeepsTheServersSettings(t *testing.T) {
	g := newGrid(t)
	g.write("rules.yaml", "")
	g.startServer("--approve-workers", "--config", "rules.yaml")
	g.stopServer(syscall.SIGTERM)
	other := g.elsewhere()
	other.startServer()
	g.run("server", "start", "--join", other.token("worker")).exits(2, "has a grid's state")
	g.must(os.Remove(g.path("rules.yaml")))
	g.run("server", "start").exits(2, "rules.yaml", "remembered from the last start")
	g.startServer("--config", "")
	g.server.says("new workers wait for")
}

func TestANameCannotStandForAnotherRoute(t *testing.T) {
	g := startGrid(t)
	job := g.submit("--", "true")
	g.ok("cancel", job)
	g.run("token", "revoke", "../jobs/"+job).exits(2, "one with . or .. in it")
	g.ok("status", job)
}
