//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestOnlyTheLeaderIsHealthyAndHasMetrics(t *testing.T) {
	c := &sites{grid: newGrid(t)}
	for range 3 {
		c.addSite(onLoopback(), nil)
	}
	leader := c.settled(2)
	viewer := c.token("user", "prometheus", "--role", "viewer")
	for _, s := range c.all {
		health, metrics := s.fetch(s.address, "GET /healthz", ""), s.fetch(s.address, "GET /metrics", viewer)
		if s == leader {
			equal(t, "the leader's health", health, "200 ok\n")
			contains(t, "the leader's metrics", metrics, "\nsheaf_servers 3\n", "\nsheaf_servers_lost 0\n")
		} else {
			equal(t, "a standby's health", health, "503 standby\n")
			contains(t, "a standby's metrics", metrics, `503 {"error":{"code":"unavailable"`)
		}
	}
	for _, s := range c.all {
		if s != leader {
			s.server.kill()
			break
		}
	}
	c.until("the metrics to show a lost server", func() bool {
		for _, s := range c.all {
			if !s.server.ended() && strings.Contains(s.fetch(s.address, "GET /metrics", viewer), "\nsheaf_servers_lost 1\n") {
				return true
			}
		}
		return false
	})
}
