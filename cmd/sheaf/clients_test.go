//go:build linux && heavy

package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// These tests run real clients of Grid Engine, unchanged. Their traffic stays in a network namespace.

// startForClient is startEngine with one of the files in testdata/clients.
func startForClient(t *testing.T, slots int, file string) *grid {
	t.Helper()
	g := newNetwork(newGrid(t), "10gbit").grid
	g.patience *= 3 // Python is slow to start beside the other tests
	g.installEngine(slots)
	g.write(file, contentOf(filepath.Join("testdata", "clients", file)))
	return g
}

// SHEAF_DASK names a Python that has dask-jobqueue.
func TestDaskJobqueue(t *testing.T) {
	g := startForClient(t, 2, "dask_cluster.py")
	p := g.startScript(cmp.Or(os.Getenv("SHEAF_DASK"), "python3") + " dask_cluster.py").exits(0)
	equal(t, "the output", p.stdout(), "sum 328350\njobs 1 2\n")
	g.untilStates("")
	contains(t, "a worker's log", g.read("logs/dask-worker.o1"), "Registered to")
}

// snakemake runs the workflow, and then one whose job fails.
func (g *grid) snakemake(mode string, env ...string) {
	g.t.Helper()
	command := "CI=true snakemake --jobs 2 --latency-wait 30 --max-jobs-per-second 100 " + mode // with CI it looks for results more often
	g.startScript(command, env...).exits(0, "3 of 3 steps")
	equal(g.t, "the total", g.read("total"), "13\n")
	equal(g.t, "the jobs that made it", len(g.words("jobs")), 3)
	equal(g.t, "the first job's slots", g.accounted("1", "slots"), "2")
	g.startScript(command+" -- never", env...).exits(1, "Error in rule broken")
}

func TestSnakemakeWithQsub(t *testing.T) {
	startForClient(t, 4, "Snakefile").snakemake("--cluster 'qsub -terse -cwd -V -pe smp {threads} -l h_rt=0:10:0' --cluster-cancel qdel")
}

func TestDRMAA(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	library := filepath.Join(dir, "libdrmaa.so")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", library, "sheaf/cmd/libdrmaa").CombinedOutput(); err != nil {
		t.Fatalf("building the library: %v\n%s", err, out)
	}
	found := "DRMAA_LIBRARY_PATH=" + library
	t.Run("Snakemake", func(t *testing.T) {
		startForClient(t, 4, "Snakefile").snakemake("--drmaa ' -cwd -V -pe smp {threads}' --drmaa-log-dir logs", found)
	})
	t.Run("Python", func(t *testing.T) {
		g := startForClient(t, 2, "session.py")
		p := g.startScript("/usr/bin/python3 session.py", found)
		g.until("the last step", func() bool { return p.ended() || p.stdout() != "" })
		g.server.signal(syscall.SIGKILL)
		g.server.wait()
		g.open("stopped")
		p.exits(0)
	})
	t.Run("C", func(t *testing.T) {
		g := startForClient(t, 1, "job.c")
		header, err := filepath.Abs("../libdrmaa")
		g.must(err)
		equal(t, "the output", g.q("cc -Wall -Werror -I "+header+" job.c "+library+" && ./a.out"), "/bi 7, invalid argument\n")
	})
}

// Open MPI looks for Grid Engine's variables, and would then go its own way to start ranks.
func TestOpenMPIUnderQsub(t *testing.T) {
	n := newNetwork(newGrid(t), "1gbit")
	n.installEngine(0)
	n.startWorkers(2, "a", "b")
	n.buildPi()
	for pe, ranks := range map[string]string{"smp 2": "rank 1", "mpi 4": "rank 3"} {
		n.q("qsub -sync y -cwd -j y -o log -v OMPI_ALLOW_RUN_AS_ROOT=1,OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 -pe " + pe + " -b y 'mpirun -np $NSLOTS ./pi 1000000'")
		contains(t, "the output", n.read("log"), ranks, "pi is 3.141592654")
		n.write("log", "")
	}
}
