package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/client"
)

// This file has the commands that act on tasks: qdel, qhold, qrls and qmod.

const jobsUsage = `  JOB               an id, ID.TASK, ID.FIRST-LAST[:STEP], a name or a pattern
  JOB -t RANGE      some of its tasks
  -u USER,...       all the jobs of these users`

const (
	qdelUsage = "[-f] JOB...\n" + jobsUsage
	holdUsage = "[-h u] JOB...\n" + jobsUsage
	qmodUsage = `{-sj | -usj | -cj} JOB...
  -sj, -usj         suspend running tasks; let them go on
  -cj               clear the error state, so that the tasks run again
` + jobsUsage
)

func withoutForce(args []string) []string {
	return slices.DeleteFunc(args, func(arg string) bool { return arg == "-f" })
}

func (c *call) qdel(args []string) error {
	return c.forEach(withoutForce(args), actor{act: c.delete, status: 1, ended: true, missing: func(m mention) string {
		if m.users != nil || jobID.MatchString(m.word) {
			return denied(m)
		}
		return fmt.Sprintf("The job %s of user(s) %s does not exist", m.word, c.origin.User)
	}})
}

// delete succeeds for a job that has ended, since a client cannot know that it just has.
func (c *call) delete(t *target) (err error) {
	tasks := []client.Task{{Index: 1, State: t.State}}
	if t.array || t.tasks != nil {
		if tasks, err = c.unfinished(t); err != nil {
			return err
		}
	}
	change, err := c.grid.Client.Cancel(c.ctx, t.ID, t.selection())
	if err != nil {
		return err
	} else if change.Changed == 0 {
		t.say("job %d%s has already ended", t.ID, when(t.tasks != nil, "."+t.selection()))
		return nil
	}
	for index := range rangesOf(tasks, func(task client.Task) bool { return task.State == client.Running }).each {
		t.say("%s has registered the %s for deletion", c.origin.User, t.label(index))
	}
	switch pending := rangesOf(tasks, func(task client.Task) bool { return task.State != client.Running }); {
	case len(pending) == 0:
	case t.tasks == nil || !t.array:
		t.say("%s has deleted job %d", c.origin.User, t.ID)
	case len(pending) == 1 && pending[0].Count() == 1:
		t.say("%s has deleted %s", c.origin.User, t.label(pending[0].First))
	default:
		t.say("%s has deleted job-array tasks %s of job %d", c.origin.User, pending, t.ID)
	}
	return nil
}

func (c *call) qhold(args []string) error {
	if len(args) > 1 && args[0] == "-h" {
		if args[1] != "u" {
			return c.misuse("-h %s is not supported: a job has only the user's hold, u", args[1])
		}
		args = args[2:]
	}
	return c.forEach(args, actor{act: func(t *target) error { return c.setHold(t, c.name == "qhold") }, missing: denied, status: 3})
}

// mostListed bounds the tasks that get a line each.
const mostListed = 10_000

func (c *call) setHold(t *target, hold bool) (err error) {
	if hold {
		_, err = c.grid.Client.Hold(c.ctx, t.ID, t.selection())
	} else {
		_, err = c.release(t, func(task client.Task) bool { return !task.Halted && !task.Suspended })
	}
	if err != nil {
		return err
	} else if t.tasks == nil || t.tasks.Count() > mostListed {
		t.say("modified hold of job %d", t.ID)
		return nil
	}
	for index := range (ranges{*t.tasks}).each {
		if all := t.asked.Tasks; all == nil || all.Has(index) {
			t.say("modified hold of %s", t.label(index))
		}
	}
	return nil
}

// release frees some of the chosen tasks, since what Sheaf undoes with one command takes three here.
func (c *call) release(t *target, wanted func(client.Task) bool) (ranges, error) {
	tasks, err := c.unfinished(t)
	chosen := rangesOf(tasks, func(task client.Task) bool { return (task.State == client.Held || task.Held) && wanted(task) })
	if len(chosen) > 0 {
		_, err = c.grid.Client.Release(c.ctx, t.ID, chosen.String())
	}
	return chosen, err
}

func (c *call) qmod(args []string) error {
	if args = withoutForce(args); len(args) == 0 {
		return c.misuse("qmod needs an action")
	}
	act := map[string]func(*target) error{"-sj": c.suspend, "-usj": c.unsuspend, "-cj": c.clearError}[strings.TrimSuffix(args[0], "j")+"j"]
	if act == nil {
		return c.misuse("qmod %s is not supported: for hosts, there are `sheaf worker drain` and `sheaf worker resume`", args[0])
	}
	return c.forEach(args[1:], actor{act: act, status: 1, missing: func(m mention) string {
		return fmt.Sprintf("invalid queue or job %q", cmp.Or(m.word, strings.Join(m.users, ",")))
	}})
}

func (c *call) suspend(t *target) error {
	tasks, err := c.unfinished(t)
	running := rangesOf(tasks, func(task client.Task) bool { return task.State == client.Running })
	if len(running) > 0 {
		_, err = c.grid.Client.Suspend(c.ctx, t.ID, running.String())
	} else if err == nil {
		t.say("Modify operation can not be applied on job %d in pending/hold state", t.ID)
	}
	for _, task := range tasks {
		if task.Suspended && err == nil {
			t.say("%s - %s is already suspended", c.origin.User, t.label(task.Index))
		} else if task.State == client.Running && err == nil {
			t.say("%s - suspended %s", c.origin.User, t.label(task.Index))
		}
	}
	return err
}

func (c *call) unsuspend(t *target) error {
	chosen, err := c.release(t, func(task client.Task) bool { return task.Suspended })
	if err != nil {
		return err
	} else if len(chosen) == 0 {
		t.say("%s - job %d is already unsuspended", c.origin.User, t.ID)
	}
	for index := range chosen.each {
		t.say("%s - unsuspended %s", c.origin.User, t.label(index))
	}
	return nil
}

func (c *call) clearError(t *target) error {
	chosen, err := c.release(t, func(task client.Task) bool { return task.Halted })
	if err != nil {
		return err
	} else if len(chosen) == 0 {
		t.fail(1, "Job %d is not in error state", t.ID)
	}
	for index := range chosen.each {
		t.say("%s@%s cleared error state of %s", c.origin.User, c.origin.Host, t.label(index))
	}
	return nil
}
