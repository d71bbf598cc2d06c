//go:build linux

package main

import "testing"

// The limit is kept by a cgroup or by watching, whichever the machine allows.
func TestOutOfMemory(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 1)
	const hoard = `x=0123456789abcdef; while [ ${#x} -lt 33554432 ]; do x=$x$x; done; `
	g.run(append([]string{"run"}, sh(hoard+gate("never"), "--memory", "16MiB")...)...).
		exits(1, "out of memory: it used more than its 16 MiB (--memory)")
	equal(t, "the output", g.ok(append([]string{"run"}, sh(hoard+"echo ${#x}", "--memory", "256MiB")...)...), "33554432\n")
	w.stop()
}
