package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// This file has all that qstat -j and qsub -verify say of a job.

// rule starts each job there, and each record of qacct.
var rule = strings.Repeat("=", 62)

type details struct {
	*job
	// successors has the ids of the unfinished jobs that wait for all of it, and for single tasks.
	successors [2][]string
	// reason is why some of it waits, if any does.
	reason string
}

func (j *job) begun() []*row {
	return slices.DeleteFunc(slices.Clone(j.rows), func(r *row) bool { return r.task == nil })
}

func (c *call) showJobs(words []string, asXML bool) error {
	var statuses []client.Job
	for _, word := range words {
		found, err := c.grid.Find(c.ctx, word)
		if statuses = append(statuses, found...); err != nil {
			return err
		}
	}
	jobs, err := c.inspectAll(statuses)
	if err != nil {
		return err
	}
	all := make([]*details, len(jobs))
	for i, j := range jobs {
		if all[i], err = c.detail(j); err != nil {
			return err
		}
	}
	switch {
	case len(all) == 0 && asXML:
		c.printf("<?xml version='1.0'?>\n<unknown_jobs >\n")
		for _, word := range words {
			c.printf("    <ST_name>%s</ST_name>\n", escaped(word))
		}
		c.printf("</unknown_jobs>\n")
	case len(all) == 0:
		return request.Rejected("Following jobs do not exist: \n%s", strings.Join(words, ", "))
	case asXML:
		c.printDetailsXML(all)
	default:
		for _, d := range all {
			c.printDetails(d)
		}
	}
	return nil
}

func (c *call) detail(j *job) (d *details, err error) {
	d = &details{job: j}
	if d.reason, err = c.reason(j); err != nil || len(j.Dependents) == 0 {
		return d, err
	}
	others, err := c.grid.Jobs()
	for _, other := range others {
		whole, each := request.Awaited(&other)
		for i, awaited := range [][]string{whole, each} {
			if slices.Contains(awaited, fmt.Sprint(j.ID)) {
				d.successors[i] = append(d.successors[i], fmt.Sprint(other.ID))
			}
		}
	}
	return d, err
}

// reason is in Grid Engine's words where it has any.
func (c *call) reason(j *job) (string, error) {
	has := func(state string) bool {
		return slices.ContainsFunc(j.rows, func(r *row) bool { return r.state == state })
	}
	switch whole, _ := request.Awaited(&j.Job); {
	case has(Erred):
		return "Job is in error state", nil
	case has(Queued) && j.limited():
		return "not all array tasks may be started due to 'max_aj_instances'", nil
	case has(Queued):
		why, err := c.grid.Client.Why(c.ctx, j.ID, "")
		if request.Unknown(err) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		return why.Summary, nil
	case has(Held) && j.Held == 0 && len(whole) > 0:
		return "job dropped because of job dependencies", nil
	case has(Held):
		return "Job is in hold state", nil
	}
	return "", nil
}

// field prints a line, and optional one that has a value. What a user wrote stays on its line.
func (c *call) field(label string, value any) {
	c.printf("%-27s %s\n", label+":", strings.Join(strings.FieldsFunc(fmt.Sprint(value), func(r rune) bool { return r < ' ' }), " "))
}

func (c *call) optional(label, prefix, value string) {
	if value != "" {
		c.field(label, prefix+value)
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (c *call) printOrigin(o *request.Origin) {
	c.optional("sge_o_home", "", o.Home)
	c.optional("sge_o_log_name", "", o.User)
	c.optional("sge_o_path", "", o.Path)
	c.optional("sge_o_shell", "", o.Shell)
	c.optional("sge_o_workdir", "", o.Dir)
	c.optional("sge_o_host", "", o.Host)
}

func (c *call) printWishes(r *request.Request) {
	c.optional("cwd", "", r.Dir)
	c.optional("stderr_path_list", "NONE:NONE:", r.Stderr)
	c.optional("merge", "", when(r.Join, "y"))
	c.optional("hard resource_list", "", r.Hard.List())
	c.optional("soft resource_list", "", r.Soft.List())
	c.optional("mail_list", "", when(r.Origin.User != "", r.Origin.User+"@"+r.Origin.Host))
	c.field("notify", strings.ToUpper(fmt.Sprint(r.Notify)))
	c.field("job_name", r.Name)
	c.optional("stdout_path_list", "NONE:NONE:", r.Stdout)
	c.optional("stdin_path_list", "NONE:NONE:", r.Stdin)
	c.optional("priority", "", when(r.Priority != 0, fmt.Sprint(r.Priority)))
	c.field("jobshare", 0)
	c.optional("hard_queue_list", "", strings.Join(r.Hard.Queues, ","))
	c.optional("soft_queue_list", "", strings.Join(r.Soft.Queues, ","))
	c.optional("restart", "", r.Rerun)
	c.optional("shell_list", "NONE:", r.Shell)
}

func (c *call) printSlots(r *request.Request) {
	if r.PE != "" {
		c.printf("parallel environment:  %s range: %s\n", r.PE, r.Slots)
	}
	c.optional("project", "", r.Project)
}

func (c *call) printDetails(d *details) {
	r, o := d.asked, &d.asked.Origin
	c.printf("%s\n", rule)
	c.field("job_number", d.ID)
	c.optional("exec_file", "", when(!r.Binary, fmt.Sprint("job_scripts/", d.ID)))
	c.field("submission_time", d.Submitted.Local().Format(time.ANSIC))
	c.optional("deadline", "", when(!d.Deadline.IsZero(), d.Deadline.Local().Format(time.ANSIC)))
	c.field("owner", c.userName(d.User))
	c.optional("uid", "", o.UID)
	c.optional("group", "", o.Group)
	c.optional("gid", "", o.GID)
	c.printOrigin(o)
	c.field("account", cmp.Or(r.Account, "sge"))
	c.printWishes(r)
	c.field("env_list", strings.Join(append([]string{"TERM=NONE"}, r.Variables...), ","))
	c.optional("job_args", "", strings.Join(r.Command[1:], ","))
	c.field("script_file", r.Command[0])
	c.printSlots(r)
	whole, each := request.Awaited(&d.Job)
	c.optional("jid_predecessor_list (req)", "", strings.Join(r.After, ","))
	c.optional("jid_predecessor_list", "", strings.Join(whole, ","))
	c.optional("jid_successor_list", "", strings.Join(d.successors[0], ","))
	c.optional("ja_ad_predecessor_list", "", strings.Join(each, ","))
	c.optional("ja_ad_successor_list", "", strings.Join(d.successors[1], ","))
	if r.Tasks != nil {
		c.field("job-array tasks", r.Tasks)
	}
	c.optional("maximum concurrency", "", when(d.MaxRunning > 0, fmt.Sprint(d.MaxRunning)))
	c.field("binding", "NONE")
	c.field("job_type", cmp.Or(when(r.Binary, "binary"), "NONE"))
	c.printTasks(d)
	c.optional("scheduling info", "", d.reason)
}

func (c *call) printTasks(d *details) {
	for _, r := range d.begun() { // a task's use is known once it has ended
		c.field(fmt.Sprintf("usage %9d", r.task.Index), "cpu=N/A, mem=N/A, io=N/A, vmem=N/A, maxvmem=N/A")
	}
	for _, r := range d.begun() {
		c.field(fmt.Sprintf("binding %7d", r.task.Index), "NONE")
	}
	for _, r := range d.rows {
		for _, task := range r.errors {
			if task.Outcome == client.OutcomeFailed {
				task.Error = fmt.Sprint("exit_status of job start = ", *task.ExitCode)
			}
			c.printf("error reason %10d:      %s [%s]: %s\n", task.Index, task.Ended.Local().Format("01/02/2006 15:04:05"), task.Worker, task.Error)
		}
	}
}

// printUnsubmitted is qsub -verify. The owner is blank there, since Grid Engine fills it in later.
func (c *call) printUnsubmitted(r *request.Request) {
	c.field("job_number", "unassigned")
	c.field("owner", "")
	c.field("uid", 0)
	c.field("group", "")
	c.field("gid", 0)
	c.printOrigin(&r.Origin)
	c.optional("account", "", r.Account)
	c.printWishes(r)
	c.field("verify", "-verify")
	c.field("env_list", strings.Join(append([]string{"TERM"}, r.Variables...), ","))
	c.optional("job_args", "", strings.Join(r.Command[1:], ","))
	c.optional("script_size", "", when(!r.Binary, fmt.Sprint(len(r.Script))))
	if c.field("script_file", r.Command[0]); !r.Binary {
		c.printf("script_ptr:            \n%s\n", r.Script)
	}
	c.printSlots(r)
	c.optional("jid_predecessor_list (req)", "", strings.Join(r.After, ","))
	if r.Tasks != nil {
		c.field("job-array tasks", r.Tasks)
	}
	c.field("job_type", cmp.Or(when(r.Binary, "binary"), "NONE"))
}
