package gridengine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

const jobOptions = `  -N NAME, -A ACCOUNT, -P PROJECT   what the job is called and counted under
  -cwd, -wd DIR                     start here, or there, and not at home
  -V, -v NAME[=VALUE],...           pass on all variables, or these
  -l NAME=VALUE,...                 resources; qconf -sc lists them
  -pe NAME N[-M]                    so many slots
  -q QUEUE[@HOST],...               only these queues
  -hard, -soft                      whether the -l and -q that follow are musts
  -hold_jid JOB,...                 wait for jobs to end, by id, name or pattern
  -p N, -dl [[CC]YY]MMDDhhmm        priority; deadline
  -notify                           send USR1 before a suspension, and USR2 before a kill
  -@ FILE, -clear                   read options from a file; forget those so far
`

const qsubUsage = `[options] [SCRIPT [ARG...] | -]
` + jobOptions + `  -o PATH, -e PATH, -j y|n, -i PATH the files of stdout and stderr, or of both; that of stdin
  -t N[-M[:STEP]], -tc N            an array of tasks; at most so many at once
  -hold_jid_ad JOB,...              each task waits for the same task of these
  -b y|n, -shell y|n, -S SHELL      a program and no script; run it through a shell; which
  -h                                submit it held
  -r y|n                            whether it runs again after losing its worker (default y)
  -sync y|n                         wait for its end, and exit as it does
  -terse                            print only its id
  -w e|w|v|p|n                      refuse it, warn, or only say, if no worker could run it
  -verify                           show the job, and submit nothing
  -C PREFIX                         what directives start with (default #$)`

func (c *call) qsub(args []string) error {
	given, command, err := request.Split(args)
	if err != nil {
		return err
	}
	c.findRoot()
	r, err := request.Load(c.origin, nil, given, command, os.Stdin)
	if err != nil {
		return c.notRun(err)
	} else if r.Inherit {
		return &request.Error{Status: 2, Text: `invalid option argument "-inherit"`, Usage: true}
	}
	if err := c.connect(); err != nil {
		return err
	}
	spec, err := r.Job(c.ctx, c.grid, false)
	if err != nil {
		return c.notRun(err)
	} else if r.Verify {
		c.printUnsubmitted(r)
		return nil
	}
	if r.Sync { // from here on, an interruption must not leave the job behind
		var stop context.CancelFunc
		c.ctx, stop = signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
	}
	job, err := r.Submit(c.ctx, c.grid, spec)
	switch {
	case err != nil:
		return c.notRun(err)
	case job == nil:
		c.printf("verification: found suitable queue(s)\n")
		return nil
	case r.Validate == "w" && job.Obstacle != nil && job.Obstacle.Lasting:
		c.complain("warning: no suitable queues: %s", job.Obstacle.Reason)
	}
	switch {
	case r.Terse && r.Tasks != nil:
		c.printf("%d.%s\n", job.ID, r.Tasks)
	case r.Terse:
		c.printf("%d\n", job.ID)
	case r.Tasks != nil:
		c.printf("Your job-array %d.%s (\"%s\") has been submitted\n", job.ID, r.Tasks, r.Name)
	default:
		c.printf("Your job %d (\"%s\") has been submitted\n", job.ID, r.Name)
	}
	if !r.Sync {
		return nil
	}
	return c.await(r, job.ID)
}

// findRoot takes the directory of the commands for SGE_ROOT, if that is not set.
func (c *call) findRoot() {
	if c.origin.Root != "" {
		return
	}
	found, _ := exec.LookPath(os.Args[0])
	if path, err := filepath.Abs(cmp.Or(found, os.Args[0])); err == nil {
		c.origin.Root = filepath.Dir(path)
	}
}

// notRun words a job's refusal.
func (c *call) notRun(err error) error {
	known, ok := errors.AsType[*request.Error](err)
	if unreachable(err) || ok && known.Status != 1 {
		return err
	}
	return request.Rejected("Unable to run job: %v\nExiting.", err)
}

// await reports each task's end, in their order, and exits as the first that failed.
func (c *call) await(r *request.Request, id int64) error {
	label := func(index int64) string {
		if r.Tasks == nil {
			return fmt.Sprint(id)
		}
		return fmt.Sprintf("%d.%d", id, index)
	}
	if err := c.watch(id); c.ctx.Err() != nil {
		c.complain("Interrupted!")
		_, err := c.grid.Client.Cancel(context.WithoutCancel(c.ctx), id, "")
		return cmp.Or[error](err, exit(1))
	} else if err != nil {
		return err
	}
	status := 0
	for task, err := range c.grid.Client.Tasks(c.ctx, id, client.TasksOptions{}) {
		switch {
		case err != nil:
			return err
		case task.State == client.Succeeded:
			c.printf("Job %s exited with exit code 0.\n", label(task.Index))
			continue
		case task.Signal != "":
			c.complain("Job %s exited because of signal %s", label(task.Index), task.Signal)
		case task.Outcome == client.OutcomeFailed && task.State == client.Failed:
			c.complain("Job %s exited with exit code %d.", label(task.Index), *task.ExitCode)
			status = cmp.Or(status, *task.ExitCode)
		case task.Error != "" && task.State == client.Failed:
			c.complain("Job %s failed: %s", label(task.Index), task.Error)
		case task.Count > 1:
			c.complain("Unable to run job %s-%d:%d", label(task.Index), task.Index+(task.Count-1)*task.Step, task.Step)
		default:
			c.complain("Unable to run job %s", label(task.Index))
		}
		status = cmp.Or(status, 1)
	}
	return exit(status)
}

// watch returns once a job has ended. It tells of the error state, since that needs the user.
func (c *call) watch(id int64) error {
	if err := c.out.Flush(); err != nil {
		return err
	}
	erred := false
	for event, err := range c.grid.Client.Watch(c.ctx, id, client.WatchOptions{}) {
		if err != nil {
			return err
		} else if event.Job == nil {
			continue
		}
		if event.Job.Halted > 0 && !erred {
			c.complain("Job %d is in the error state: `qstat -j %[1]d` says why, and `qmod -cj %[1]d` runs it again.", id)
		}
		erred = event.Job.Halted > 0
	}
	return nil
}
