package pilot

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"sheaf/internal/pilot/fleet"
)

type slurm struct{ options []string }

var slurmReserved = reserved{
	{[]string{"-t", "--time", "--time-min"}, "give --time-limit before the --, so that the worker knows it"},
	{[]string{"-c", "--cpus-per-task"}, "give --slots before the --"},
	{[]string{"-N", "--nodes", "-n", "--ntasks", "-a", "--array"}, "a pilot is one worker on one node; see --slots and --max-pilots"},
	{[]string{"-J", "--job-name", "-o", "--output", "-e", "--error", "-D", "--chdir"}, "pilots are found by their names and their logs"},
	{[]string{"-M", "--clusters"}, "run this on a submit host of that cluster"},
	{[]string{"--wrap", "-W", "--wait", "--test-only", "--requeue", "-Q", "--quiet"}, "leave it out"},
}

// Slurm submits with sbatch, which is also given the options.
func Slurm(options []string) (System, error) {
	for _, option := range options {
		if err := slurmReserved.check(option, func(name string) bool { return isSlurmOption(option, name) }); err != nil {
			return nil, err
		}
	}
	if len(options) > 0 && !strings.HasPrefix(options[0], "-") {
		return nil, fmt.Errorf("%q is no option of sbatch: a pilot brings its own script, to which --setup can add", options[0])
	}
	for _, program := range []string{"sbatch", "squeue", "scancel"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("%s is not on PATH: run this on a host from which Slurm takes jobs", program)
		}
	}
	return &slurm{options}, nil
}

func isSlurmOption(word, name string) bool {
	return word == name || strings.HasPrefix(word, name+"=") || len(name) == 2 && strings.HasPrefix(word, name)
}

func (*slurm) String() string { return "slurm" }

// asks reports whether the user has given any of some options.
func (s *slurm) asks(names ...string) bool {
	return slices.ContainsFunc(s.options, func(word string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return isSlurmOption(word, name) })
	})
}

// preamble has a worker offer the memory that Slurm has granted, and not all of its node's.
func (*slurm) preamble(r *request) string {
	if r.Worker.Memory > 0 {
		return ""
	}
	return `memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * ${SLURM_CPUS_ON_NODE:-1}))}
[ "$memory" -eq 0 ] || set -- "$@" --memory "${memory}M"`
}

func (s *slurm) submit(ctx context.Context, r *request, script string) (string, error) {
	const mebibyte = 1 << 20
	args := []string{
		"sbatch", "--parsable", "--no-requeue", "--job-name=" + jobPrefix + r.name, "--chdir=" + r.Dir, "--output=" + r.name + logSuffix,
		"--nodes=1", "--ntasks=1", fmt.Sprint("--cpus-per-task=", r.Worker.Slots), fmt.Sprint("--time=", int64((r.TimeLimit+time.Minute-1)/time.Minute)),
	}
	if r.Worker.Memory > 0 && !s.asks("--mem", "--mem-per-cpu", "--mem-per-gpu") {
		args = append(args, fmt.Sprintf("--mem=%dM", (r.Worker.Memory+mebibyte-1)/mebibyte))
	}
	out, err := invocation{args: slices.Concat(args, s.options, s.gpus(r.Worker.GPUs)), stdin: script}.run(ctx)
	if err != nil {
		return "", err
	}
	id, _, _ := strings.Cut(lastLine(out), ";") // the cluster's name may follow
	return numberOf("sbatch", id)
}

// gpus is the option that asks for a pilot's, unless the user has asked for any. Only the last --gres
// counts, so it follows the user's options, and repeats what they ask for with one.
func (s *slurm) gpus(n int) []string {
	others := ""
	for i, word := range s.options {
		if value, ok := strings.CutPrefix(word, "--gres="); ok {
			others = value + ","
		} else if word == "--gres" && i+1 < len(s.options) {
			others = s.options[i+1] + ","
		}
	}
	if n == 0 || gpuResource.MatchString(others) || s.asks("-G", "--gpus", "--gpus-per-node", "--gpus-per-task") {
		return nil
	}
	return []string{fmt.Sprintf("--gres=%sgpu:%d", others, n)}
}

var gpuResource = regexp.MustCompile(`\bgpu[:,]`)

// list asks for all of the account's jobs, since squeue fails if it is asked for one that it has forgotten.
func (*slurm) list(ctx context.Context) ([]fleet.Job, error) {
	out, err := invocation{args: []string{"squeue", "--me", "--all", "--noheader", "--states=all", "--format=%i|%T|%j|%r"}, hide: "SQUEUE_"}.run(ctx)
	return slurmJobs(out), err
}

func slurmJobs(out string) (jobs []fleet.Job) {
	for line := range strings.Lines(out) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 4)
		if len(fields) < 4 {
			continue
		}
		name, ok := pilotOf(fields[2])
		if !ok {
			continue
		}
		job, state := fleet.Job{ID: fields[0], Name: name}, fields[1]
		if fields[3] != "None" {
			job.Reason = fields[3]
		}
		switch state {
		case "RUNNING", "COMPLETING", "SIGNALING", "STAGE_OUT", "RESIZING":
			job.Started = true
		case "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT":
			job.Ended, job.Reason = true, strings.TrimSuffix(state+": "+job.Reason, ": ")
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// cancel goes by the name, which is known even if the id is not, and which no other job will ever have.
func (*slurm) cancel(ctx context.Context, job fleet.Job) error {
	_, err := invocation{args: []string{"scancel", "--name=" + jobPrefix + job.Name}, hide: "SCANCEL_"}.run(ctx)
	return err
}
