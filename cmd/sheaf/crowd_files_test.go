//go:build linux

package main

import (
	"fmt"
	"testing"
)

func TestTooManyWorkersLeaveTheServerItsFiles(t *testing.T) {
	const files, workers, admitted = 320, 330, 240
	g := newGrid(t)
	g.launcher = []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, files), "sh"}
	c := joinCrowd(g, workers, 1, 0)
	c.work()
	c.server.says("raise `ulimit -Hn`")
	c.until("workers to take their share of the files", func() bool { return c.ready() == admitted })
	c.ok("wait", c.submitTasks(workers))
	equal(t, "the workers that are ready", c.ready(), admitted)
}
