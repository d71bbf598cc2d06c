//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// slurmPool runs batches as arrays.
type slurmPool struct{ *site }

func startSlurm(s *site, _ bool) (pool, error) {
	s.env = []string{"SLURM_CONF=" + s.dir + "/slurm.conf"}
	if err := s.launchScheduler("sh", s.setup("slurm.sh"), strconv.Itoa(s.nodes), strconv.Itoa(s.slots)); err != nil {
		return nil, err
	} else if err := s.untilCounted(1, "UP", "sh", "-c", "test -e slurm.conf && scontrol ping"); err != nil {
		return nil, err
	} else if err := s.launchWorkers("slurmd", "-D"); err != nil {
		return nil, err
	}
	return slurmPool{s}, s.untilCounted(s.nodes, "idle\n", "sh", "-c", "sinfo --noheader --Node --format=%T; echo end")
}

func (p slurmPool) submit(tasks int, command []string) (job string, err error) {
	return p.output("sbatch", "--parsable", fmt.Sprint("--array=1-", tasks), "--output=/dev/null", "--wrap", "exec "+strings.Join(command, " "))
}

// run polls, because sbatch --wait looks at intervals that grow to half a minute.
func (p slurmPool) run(tasks int, command ...string) error {
	job, err := p.submit(tasks, command)
	if err != nil {
		return err
	}
	return p.untilCounted(tasks, "COMPLETED", "squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job)
}

func (p slurmPool) one(command ...string) error {
	_, err := p.output(append([]string{"srun"}, command...)...)
	return err
}

func (p slurmPool) queue(tasks int, command ...string) error {
	_, err := p.submit(tasks, command)
	return err
}

// gridEnginePool runs batches as arrays too.
type gridEnginePool struct{ *site }

func startGridEngine(s *site, _ bool) (pool, error) {
	s.env = []string{"SGE_ROOT=" + s.dir, "SGE_CELL=default"}
	if err := s.launchScheduler("sh", s.setup("gridengine.sh"), strconv.Itoa(s.nodes), strconv.Itoa(s.slots)); err != nil {
		return nil, err
	} else if err := s.untilCounted(1, "all.q", "sh", "-c", "test -e configured && qconf -sql"); err != nil {
		return nil, err
	} else if err := s.launchWorkers("sh", "-c", "sge_execd; exec sleep infinity"); err != nil {
		return nil, err
	}
	return gridEnginePool{s}, s.untilCounted(s.nodes, "lx-", "qhost") // a host that has not reported has no architecture
}

func (p gridEnginePool) submit(wait string, tasks int, command []string) error {
	_, err := p.output(slices.Concat([]string{"qsub", "-sync", wait, "-t", fmt.Sprint("1-", tasks), "-r", "y", "-b", "y", "-shell", "n", "-j", "y", "-o", "/dev/null"}, command)...)
	return err
}

func (p gridEnginePool) run(tasks int, command ...string) error { return p.submit("y", tasks, command) }

func (p gridEnginePool) one(command ...string) error {
	_, err := p.output(append([]string{"qrsh", "-nostdin", "-noshell"}, command...)...)
	return err
}

func (p gridEnginePool) queue(tasks int, command ...string) error {
	return p.submit("n", tasks, command)
}
