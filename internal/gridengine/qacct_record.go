package gridengine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
	"sheaf/internal/refusal"
)

// This file makes qacct's records. Clients read a task's first, so the attempts that Sheaf has repeated by
// itself have none.

type record struct {
	*client.Attempt
	job *job
}

// asked reports whether an attempt ended by asking to run again, or for the error state.
func asked(a *client.Attempt) bool {
	return a.Outcome == client.OutcomeFailed && a.ExitCode != nil && (*a.ExitCode == request.ExitRequeue || *a.ExitCode == request.ExitError)
}

// records passes on those of a job, given its attempts.
func (q *query) records(id int64, attempts []*client.Attempt, each func(*record)) error {
	byTask := map[int64][]*client.Attempt{}
	for _, a := range attempts {
		byTask[a.Task] = append(slices.DeleteFunc(byTask[a.Task], func(earlier *client.Attempt) bool { return !asked(earlier) }), a)
	}
	status, err := q.grid.Client.Job(q.ctx, id)
	if request.Unknown(err) { // it has been forgotten, and only its attempts are left
		j := &job{asked: request.New(request.Origin{}), array: len(byTask) > 1 || byTask[1] == nil}
		for _, task := range slices.Sorted(maps.Keys(byTask)) {
			for _, a := range byTask[task] {
				each(&record{a, j})
			}
		}
		return nil
	} else if err != nil {
		return err
	}
	j, options := newJob(*status), client.TasksOptions{}
	if q.tasks != nil {
		options.Tasks = q.tasks.String()
	}
	for task, err := range q.grid.Client.Tasks(q.ctx, id, options) {
		if refusal.Code(err) == client.CodeInvalid { // it has none of them
			return nil
		} else if err != nil {
			return err
		}
		for i := range max(task.Count, 1) {
			index := task.Index + i*task.Step
			for _, a := range q.counted(j, &task, index, byTask[index]) {
				each(&record{a, j})
			}
			if task.Count > 1 && !task.State.Ended() {
				break
			}
		}
	}
	return nil
}

// counted has a task's attempts that are on record. One that has ended without any gets a blank one, since
// clients wait for it.
func (q *query) counted(j *job, task *client.Task, index int64, attempts []*client.Attempt) []*client.Attempt {
	if !task.State.Ended() && !task.Halted {
		return slices.DeleteFunc(attempts, func(a *client.Attempt) bool { return !asked(a) })
	}
	if task.Attempts > 0 && (task.Batch < 2 || len(attempts) > 0) {
		return attempts
	}
	blank := &client.Attempt{Job: j.ID, Name: j.asked.Name, Task: index, User: j.User, Submitted: j.Submitted, CPUs: j.CPUs, Worker: task.Worker,
		Started: task.Started, Ended: task.Ended, Duration: task.Duration, Outcome: task.Outcome, ExitCode: task.ExitCode}
	if !q.wanted(blank) || j.Submitted.Before(q.filter.Since) || !q.filter.Until.IsZero() && j.Submitted.After(q.filter.Until) {
		return nil
	}
	return []*client.Attempt{blank}
}

// failure is the fields "failed" and "exit_status". Whatever did not succeed has a status other than 0, since
// that is all that some clients read.
func (r *record) failure() (failed string, status int) {
	killed := 128 + int(syscall.SIGKILL)
	status = *cmp.Or(r.ExitCode, &killed)
	switch {
	case asked(r.Attempt) && status == request.ExitRequeue:
		return "25  : rescheduling", status
	case asked(r.Attempt):
		return "30  : application error returned", status
	case r.Outcome == client.OutcomeSucceeded || r.Outcome == client.OutcomeFailed && status <= 128:
		return "0    ", status
	case r.Outcome == client.OutcomeTimeLimit || r.Outcome == client.OutcomeOutOfMemory:
		return "37  : qmaster enforced h_rt, h_cpu, or h_vmem limit", cmp.Or(status, killed)
	case r.Outcome == client.OutcomeNotStarted:
		return "26  : opening input/output file", status
	case r.Started.IsZero():
		return "1   : assumedly before job", status
	}
	return "100 : assumedly after job", cmp.Or(status, killed)
}

// scaled writes an amount as Grid Engine does.
func scaled(bytes float64) string {
	unit := ""
	for _, larger := range []string{"K", "M", "G", "T"} {
		if bytes >= 1024 {
			bytes, unit = bytes/1024, larger
		}
	}
	return fmt.Sprintf("%.3f%sB", bytes, unit)
}

func date(t time.Time) string {
	if t.IsZero() {
		return "-/-"
	}
	return t.Local().Format(time.ANSIC)
}

// category is what a job asked for, with times in seconds.
func category(r *request.Request) string {
	var resources []string
	for _, resource := range r.Hard.Resources {
		if seconds, err := resource.Number(); err == nil && resource.Complex().Type == request.Time {
			resource.Value = fmt.Sprint(seconds)
		}
		resources = append(resources, resource.String())
	}
	slices.Sort(resources)
	return cmp.Or(strings.TrimSpace(when(r.Hard.Queues != nil, " -q "+strings.Join(r.Hard.Queues, ","))+
		when(resources != nil, " -l "+strings.Join(resources, ","))+when(r.PE != "", " -pe "+r.PE+" "+r.Slots)), "NONE")
}

func (q *query) printRecord(r *record) {
	padded := func(key string, value any) { q.printf("%-13s%-20v\n", key, value) }
	plain := func(key string, value any) { q.printf("%-13s%v\n", key, value) }
	asked, owner := r.job.asked, q.userName(r.User)
	q.printf("%s\n", rule)
	padded("qname", request.QueueName(r.Queue))
	padded("hostname", cmp.Or(r.Worker, "UNKNOWN"))
	padded("group", cmp.Or(asked.Origin.Group, owner))
	padded("owner", owner)
	padded("project", cmp.Or(asked.Project, "NONE"))
	padded("department", "defaultdepartment")
	padded("jobname", cmp.Or(asked.Name, r.Name))
	if padded("jobnumber", r.Job); r.job.array {
		padded("taskid", r.Task)
	} else {
		plain("taskid", "undefined")
	}
	padded("account", cmp.Or(asked.Account, "sge"))
	padded("priority", asked.Priority)
	plain("qsub_time", date(r.Submitted))
	plain("start_time", date(r.Started))
	plain("end_time", date(r.Ended))
	padded("granted_pe", cmp.Or(asked.PE, "NONE"))
	padded("slots", r.CPUs*max(r.job.Nodes, 1))
	failed, status := r.failure()
	if plain("failed", failed); status > 128 && status < 160 {
		name := syscall.Signal(status - 128).String()
		plain("exit_status", fmt.Sprintf("%-20d (%s%s)", status, strings.ToUpper(name[:1]), name[1:]))
	} else {
		padded("exit_status", status)
	}
	// Sheaf measures the CPU time as a whole, and the peak of resident memory.
	cpu, peak := use(r.Attempt)
	plain("ru_wallclock", fmt.Sprintf("%.0fs", r.Duration))
	plain("ru_utime", fmt.Sprintf("%.3fs", cpu))
	plain("ru_stime", "0.000s")
	plain("ru_maxrss", scaled(peak))
	for key := range strings.FieldsSeq("ixrss ismrss idrss isrss") {
		plain("ru_"+key, scaled(0))
	}
	for key := range strings.FieldsSeq("minflt majflt nswap inblock oublock msgsnd msgrcv nsignals nvcsw nivcsw") {
		padded("ru_"+key, 0)
	}
	plain("cpu", fmt.Sprintf("%.3fs", cpu))
	plain("mem", scaled(cpu*peak)+"s")
	plain("io", scaled(0))
	plain("iow", "0.000s")
	plain("maxvmem", scaled(peak))
	plain("arid", "undefined")
	plain("ar_sub_time", "undefined")
	plain("category", category(asked))
}
