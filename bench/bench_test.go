//go:build linux && heavy

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestBenchMeasuresTheToolsThatAreAskedFor(t *testing.T) {
	args := []string{"run", ".", "-rounds", "1", "-length", "100ms"}
	if os.Getenv("SHEAF_LONG") != "1" {
		args = append(args, "-tools", "sheaf,xargs", "-cases", "throughput,latency,memory")
	}
	cmd, log := exec.Command("go", args...), new(strings.Builder)
	cmd.Stderr = log
	table, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	for _, tool := range []string{"Sheaf", `xargs [\d.]+`} {
		if !regexp.MustCompile(`(?m)^\| ` + tool + ` \|( [1-9][\d.,]* \|){3}`).Match(table) {
			t.Errorf("no figures for %s in\n%s", tool, table)
		}
	}
}
