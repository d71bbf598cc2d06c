//go:build heavy

package proc

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestMemoryLimitByCgroup(t *testing.T) {
	pool := newPool(t)
	if !pool.UseCgroups(false) {
		t.Skip("this process may not make cgroups")
	}
	var cgroups strings.Builder
	run := command(t.TempDir(), "cat", "/proc/self/cgroup")
	run.MaxMemory, run.MaxOutput = 64<<20, 1<<20
	if _, err := pool.Run(t.Context(), run, [2]io.Writer{&cgroups, io.Discard}); err != nil || !strings.Contains(cgroups.String(), keeperName) {
		t.Fatalf("the command has no cgroup of its own: %v\n%s", err, &cgroups)
	}
	checkMemoryLimits(t, pool)
	dir := cgroupOf(pool.cgroup, pool.idle[0].process.Process.Pid)
	if os.Remove(dir) == nil {
		t.Errorf("%s was left behind", dir)
	}
}
