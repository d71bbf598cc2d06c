package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/internal/gridengine/request"
)

// This file has qstat's listing, and its details of a job, as XML.

func (l *listing) printXML() error {
	instances, err := []*instance(nil), error(nil)
	if l.has("-f") {
		if instances, err = l.instances(); err != nil {
			return err
		}
	}
	l.document("job_info", "qstat/qstat.xsd", func(x *tree) {
		x.branch("queue_info", func() {
			if !l.has("-f") {
				l.writeRows(x, l.begun)
			}
			for _, i := range instances {
				x.branch("Queue-List", func() {
					w := &i.worker
					x.leaves("name", i.name(), "qtype", "BIP", "slots_used", w.SlotsUsed, "slots_resv", 0, "slots_total", w.Slots,
						"load_avg", fmt.Sprintf("%.5f", load(w)), "arch", request.Architecture(w))
					x.optional("state", condition(w))
					l.writeRows(x, i.rows)
				})
			}
		})
		x.branch("job_info", func() { l.writeRows(x, l.pending) })
	})
	return nil
}

func (l *listing) writeRows(x *tree, rows []*row) {
	for r := range l.lines(rows) {
		tag, since := `job_list state="pending"`, "JB_submission_time"
		if r.task != nil {
			tag, since = `job_list state="running"`, "JAT_start_time"
		}
		x.branch(tag, func() {
			x.leaves("JB_job_number", r.ID, "JAT_prio", fmt.Sprintf("%.5f", r.priority()), "JB_name", r.asked.Name, "JB_owner", l.userName(r.User),
				"state", r.state, since, r.since().Format("2006-01-02T15:04:05"))
			if !l.has("-f") {
				x.leaves("queue_name", r.queue())
			}
			x.leaves("slots", r.slots())
			if x.optional("tasks", r.taskList()); l.has("-r") {
				writeRequest(x, r)
			}
		})
	}
}

func writeRequest(x *tree, r *row) {
	named := func(tag, name string) string { return fmt.Sprintf(`%s name="%s"`, tag, escaped(name)) }
	if x.leaves("full_job_name", r.asked.Name); r.asked.PE != "" {
		if x.leaves(named("requested_pe", r.asked.PE), r.asked.Slots); r.task != nil {
			x.leaves(named("granted_pe", r.asked.PE), r.slots())
		}
	}
	for _, resource := range r.asked.Hard.Resources {
		x.leaves(named("hard_request", resource.Name)+` resource_contribution="0.000000"`, resource.Value)
	}
	for _, resource := range r.asked.Soft.Resources {
		x.leaves(named("soft_request", resource.Name), resource.Value)
	}
	for _, queue := range r.asked.Hard.Queues {
		x.leaves("hard_req_queue", queue)
	}
	whole, _ := request.Awaited(&r.Job)
	for _, id := range whole {
		x.leaves("predecessor_jobs", id)
	}
	x.leaves("binding", "NONE")
}

func (c *call) printDetailsXML(jobs []*details) {
	c.document("detailed_job_info", "qstat/detailed_job_info.xsd", func(x *tree) {
		list(x, "djob_info", "element", jobs, func(d *details) {
			writeSubmission(x, d)
			writeScheduling(x, d)
		})
		x.branch("messages", func() {
			x.branch("element", func() {
				waiting := slices.DeleteFunc(slices.Clone(jobs), func(d *details) bool { return d.reason == "" })
				list(x, "SME_message_list", "element", waiting, func(d *details) { x.leaves("MES_message", d.reason) })
			})
		})
	})
}

var valueTypes = map[string]int{request.Integer: 1, request.Text: 2, request.Time: 3, request.Memory: 4, request.Boolean: 5, request.Host: 7}

func writeSubmission(x *tree, d *details) {
	r, o := d.asked, &d.asked.Origin
	x.leaves("JB_job_number", d.ID, "JB_ar", 0)
	if !r.Binary {
		x.leaves("JB_exec_file", fmt.Sprint("job_scripts/", d.ID))
	}
	x.leaves("JB_submission_time", d.Submitted.Unix(), "JB_owner", x.userName(d.User), "JB_uid", cmp.Or(o.UID, "0"), "JB_group", o.Group,
		"JB_gid", cmp.Or(o.GID, "0"), "JB_account", cmp.Or(r.Account, "sge"), "JB_merge_stderr", r.Join)
	x.branch("JB_mail_list", func() { x.branch("element", func() { x.leaves("MR_user", o.User, "MR_host", o.Host) }) })
	x.optional("JB_project", r.Project)
	x.leaves("JB_notify", r.Notify, "JB_job_name", r.Name)
	for i, path := range []string{r.Stdout, r.Stderr} {
		if path != "" {
			list(x, []string{"JB_stdout_path_list", "JB_stderr_path_list"}[i], "path_list", []string{path}, func(path string) { x.leaves("PN_path", path) })
		}
	}
	x.leaves("JB_jobshare", 0)
	list(x, "JB_hard_resource_list", "qstat_l_requests", r.Hard.Resources, func(resource request.Resource) {
		number, _ := resource.Number() // a text has none
		x.leaves("CE_name", resource.Name, "CE_valtype", cmp.Or(valueTypes[resource.Complex().Type], 2), "CE_stringval", resource.Value,
			"CE_doubleval", fmt.Sprintf("%d.000000", number), "CE_relop", 0, "CE_consumable", 0, "CE_dominant", 0,
			"CE_pj_doubleval", "0.000000", "CE_pj_dominant", 0, "CE_requestable", 0, "CE_tagged", 0)
	})
	list(x, "JB_hard_queue_list", "destin_ident_list", r.Hard.Queues, func(queue string) { x.leaves("QR_name", queue) })
	const own = "__SGE_PREFIX__O_"
	list(x, "JB_env_list", "job_sublist", append([]string{
		own + "HOME=" + o.Home, own + "LOGNAME=" + o.User, own + "PATH=" + o.Path, own + "SHELL=" + o.Shell, "TERM", own + "HOST=" + o.Host, own + "WORKDIR=" + o.Dir,
	}, r.Variables...), func(variable string) {
		name, value, _ := strings.Cut(variable, "=")
		x.leaves("VA_variable", name)
		x.optional("VA_value", value)
	})
	list(x, "JB_job_args", "element", r.Command[1:], func(arg string) { x.leaves("ST_name", arg) })
	x.leaves("JB_script_file", r.Command[0])
}

func writeScheduling(x *tree, d *details) {
	r := d.asked
	list(x, "JB_ja_tasks", "ulong_sublist", d.begun(), func(row *row) {
		x.leaves("JAT_status", 128, "JAT_task_number", row.task.Index, "JAT_start_time", row.since().Unix(), "JAT_ntix", "0.500000")
	})
	x.optional("JB_cwd", r.Dir)
	whole, _ := request.Awaited(&d.Job)
	list(x, "JB_jid_predecessor_list", "job_predecessors", whole, func(id string) { x.leaves("JRE_job_number", id) })
	list(x, "JB_jid_successor_list", "ulong_sublist", d.successors[0], func(id string) { x.leaves("JRE_job_number", id) })
	x.optional("JB_pe", r.PE)
	x.leaves("JB_deadline", max(d.Deadline.Unix(), 0), "JB_execution_time", 0, "JB_checkpoint_attr", 0, "JB_checkpoint_interval", 0, "JB_reserve", false,
		"JB_mail_options", 0, "JB_priority", 1024+d.Priority, "JB_restart", map[string]int{"y": 1, "n": 2}[r.Rerun], "JB_verify", 0, "JB_script_size", 0,
		"JB_verify_suitable_queues", 0, "JB_soft_wallclock_gmt", 0, "JB_hard_wallclock_gmt", 0, "JB_override_tickets", 0, "JB_version", 0)
	tasks := cmp.Or(r.Tasks, &request.Range{First: 1, Last: d.Tasks.Total, Step: 1})
	x.branch("JB_ja_structure", func() {
		x.branch("task_id_range", func() { x.leaves("RN_min", tasks.First, "RN_max", tasks.Last, "RN_step", tasks.Step) })
	})
	x.leaves("JB_type", 0)
	x.branch("JB_binding", func() {
		x.branch("element", func() {
			x.leaves("BN_strategy", "no_job_binding", "BN_type", 0, "BN_parameter_n", 0, "BN_parameter_socket_offset", 0, "BN_parameter_core_offset", 0,
				"BN_parameter_striding_step_size", 0, "BN_parameter_explicit", "no_explicit_binding")
		})
	})
	x.leaves("JB_ja_task_concurrency", d.MaxRunning)
}
