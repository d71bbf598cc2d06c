//go:build linux

package examples

import (
	"math"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/gridtest"
)

func TestSkeletonExamples(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds programs of its own")
	}
	bin := t.TempDir()
	gridtest.Build(t, bin, "./pi", "./knapsack", "./fft")
	grid := gridtest.Start(t, bin)
	grid.StartWorker("one", 1)
	grid.StartWorker("two", 2)

	const pi = "3.1416926"
	if value, _ := strconv.ParseFloat(pi, 64); math.Abs(value-math.Pi) > 1e-3 {
		t.Errorf("%s is not close to pi", pi)
	}
	for _, example := range []struct {
		command []string
		want    string
	}{
		{[]string{filepath.Join(bin, "pi"), "-seed", "7", "-blocks", "20"}, pi},
		{[]string{filepath.Join(bin, "knapsack")}, "910"},
		{[]string{filepath.Join(bin, "fft")}, "all 1024 frequencies are within 1e-9 of the plain transform"},
		{[]string{"go", "run", "./queens"}, "14200"},
	} {
		for _, slots := range []string{"1", "5", ""} {
			cmd := exec.Command(example.command[0], example.command[1:]...)
			cmd.Env = append(cmd.Environ(), "SHEAF_LOCAL="+slots)
			if output, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(output)) != example.want {
				t.Errorf("SHEAF_LOCAL=%s %s: got %q (%v), want %q", slots, cmd, output, err, example.want)
			}
		}
	}

	c, err := client.Open("")
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	jobs, err := c.Jobs(t.Context(), client.JobsOptions{Ended: -1})
	var names []string
	for _, job := range jobs {
		names = append(names, job.Name+" "+string(job.State))
	}
	if got, want := strings.Join(names, ", "), "throw succeeded, fill succeeded, transform succeeded, merge succeeded, count succeeded"; got != want {
		t.Errorf("the grid's jobs are %q (%v), want %q", got, err, want)
	}
}
