package proc

import (
	"io"
	"testing"
)

// hoard is shell that holds 32 MiB.
const hoard = `x=0123456789abcdef; while [ ${#x} -lt 33554432 ]; do x=$x$x; done; `

// checkMemoryLimits runs commands on one keeper, so that each also shows that the one
// before left nothing behind.
func checkMemoryLimits(t *testing.T, pool *Pool) {
	t.Helper()
	for _, c := range []struct {
		script string
		limit  int64
		want   Cause
	}{
		{hoard + "sleep 60; :", 16 << 20, MemoryLimit},
		{hoard + "sleep 0.3; :", 512 << 20, 0},
		{"(" + hoard + "sleep 60; :) & sleep 60", 16 << 20, MemoryLimit},
		{"sleep 60", 1, MemoryLimit},
	} {
		run := command(t.TempDir(), "sh", "-c", c.script)
		run.MaxMemory = c.limit
		exit, err := pool.Run(t.Context(), run, [2]io.Writer{io.Discard, io.Discard})
		if err != nil || exit.Cause != c.want || (exit.Code == 0) != (c.want == 0) {
			t.Errorf("%s within %d bytes: got %+v, %v", c.script, c.limit, exit, err)
		}
	}
}

func TestMemoryLimitByWatching(t *testing.T) { checkMemoryLimits(t, newPool(t)) }
