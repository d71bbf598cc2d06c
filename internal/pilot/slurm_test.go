package pilot

import (
	"strings"
	"testing"
)

func TestSlurmIsAskedForTheGPUsThatAPilotOffers(t *testing.T) {
	for options, want := range map[string]string{
		"--partition gpu":           "--gres=gpu:2",
		"--gres=scratch:100":        "--gres=scratch:100,gpu:2",
		"--gres scratch:100 -A lab": "--gres=scratch:100,gpu:2",
		"--gres=scratch:1,gpu":      "",
		"--gres=gpu:a100:2":         "",
		"--gpus-per-node=2":         "",
	} {
		s := &slurm{strings.Fields(options)}
		if got := strings.Join(s.gpus(2), " "); got != want || s.gpus(0) != nil {
			t.Errorf("beside %s, two GPUs are %q, want %q, and none is %q", options, got, want, s.gpus(0))
		}
	}
}
