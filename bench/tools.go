//go:build linux

package main

import (
	"context"
	"regexp"
)

// pool is a tool that has been started. A command's words need no quoting.
type pool interface {
	// run runs a command so many times, and returns once all have succeeded.
	run(tasks int, command ...string) error
	// one runs it once, in the tool's quickest way.
	one(command ...string) error
	// queue returns once the tool has taken on all the tasks.
	queue(tasks int, command ...string) error
}

// tool is one row of the table.
type tool struct {
	name, title string
	// probe is shell that prints the version, and fails if the tool is not installed.
	probe string
	// local is set if it knows only one machine.
	local bool
	start func(s *site, repeatable bool) (pool, error)
}

var tools = []tool{
	{name: "sheaf", title: "Sheaf", probe: "true", start: startSheaf},
	{name: "xargs", title: "xargs", probe: "xargs --version", local: true, start: startXargs},
	{name: "parallel", title: "GNU parallel", probe: "parallel --version", local: true, start: startParallel},
	{name: "dask", title: "Dask", probe: "python3 -c 'import distributed; print(distributed.__version__)'", start: startDask},
	{name: "taskvine", title: "TaskVine", probe: "python3 -c 'import ndcctools.taskvine' && vine_worker --version", start: startTaskVine},
	{name: "slurm", title: "Slurm", probe: "which munged slurmd sbatch >/dev/null && slurmctld -V", start: startSlurm},
	{name: "gridengine", title: "Grid Engine", probe: "which sge_qmaster sge_execd qsub >/dev/null && dpkg-query -W gridengine-master", start: startGridEngine},
}

var versionNumber = regexp.MustCompile(`\d[\d.]+`)

func (t tool) version(ctx context.Context, dir string) (string, error) {
	out, err := (&site{ctx: ctx, dir: dir}).output("sh", "-c", t.probe)
	return versionNumber.FindString(out), err
}
