package gridengine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

const qconfUsage = `QUERY
  -sql, -sq QUEUE         the queues; one of them
  -spl, -sp NAME          the parallel environments; one of them
  -sel, -se HOST          the hosts; one of them
  -shgrpl, -shgrp @GROUP  the host groups; one of them
  -sc                     the resources that -l takes
  -sconf, -ssconf         the settings of the grid, and of its scheduler
Nothing can be changed here: a grid is configured in its server's config.yaml.`

// configuration answers qconf. It holds all that a query may need.
type configuration struct {
	*call
	workers []client.Worker
	queues  []client.Queue
}

var queries = map[string]func(*configuration, string) error{
	"-sql": (*configuration).listQueues, "-sq": (*configuration).showQueue,
	"-spl": (*configuration).listEnvironments, "-sp": (*configuration).showEnvironment,
	"-sel": (*configuration).listHosts, "-se": (*configuration).showHost,
	"-shgrpl": (*configuration).listGroups, "-shgrp": (*configuration).showGroup,
	"-sc": (*configuration).listComplexes, "-sconf": (*configuration).showGlobal, "-ssconf": (*configuration).showScheduler,
	"-sprjl": func(*configuration, string) error { return request.Rejected("no project list defined") },
}

func (c *call) qconf(args []string) (err error) {
	switch {
	case len(args) == 0 || len(args) > 2:
		return c.misuse("qconf takes one query")
	case queries[args[0]] == nil:
		return c.misuse("qconf %s is not supported", args[0])
	case len(args) == 1 && slices.Contains([]string{"-sp", "-se", "-shgrp"}, args[0]):
		return c.misuse("%s option must have argument", args[0])
	}
	if err := c.connect(); err != nil {
		return err
	}
	f := &configuration{call: c}
	if f.workers, err = c.grid.Workers(); err != nil {
		return err
	} else if f.queues, err = c.grid.Queues(); err != nil {
		return err
	}
	return queries[args[0]](f, strings.Join(args[1:], ""))
}

// names prints a list, of which an empty one is an error.
func (f *configuration) names(what string, names []string) error {
	if len(names) == 0 {
		return request.Rejected("no %s defined", what)
	}
	f.printf("%s\n", strings.Join(slices.Sorted(slices.Values(names)), "\n"))
	return nil
}

// settings prints pairs of a key and a value.
func (f *configuration) settings(width int, pairs ...any) {
	for i := 0; i < len(pairs); i += 2 {
		f.printf("%-*s%v\n", width, pairs[i], pairs[i+1])
	}
}

func (f *configuration) same(width int, keys, value string) {
	for key := range strings.FieldsSeq(keys) {
		f.settings(width, key, value)
	}
}

func (f *configuration) hosts(wanted func(*client.Worker) bool) (names []string) {
	for _, w := range f.workers {
		if wanted(&w) {
			names = append(names, w.Name)
		}
	}
	return names
}

func orNone(names []string) string { return cmp.Or(strings.Join(names, " "), "NONE") }

func clock(d time.Duration) string {
	return fmt.Sprintf("%02d:%02d:%02d", d/time.Hour, d/time.Minute%60, d/time.Second%60)
}

func (f *configuration) listQueues(string) error {
	var names []string
	for _, q := range f.queues {
		names = append(names, request.QueueName(q.Name))
	}
	return f.names("cqueue list", names)
}

// showQueue shows any name, as qsub takes any. One that the grid does not have is all its workers.
func (f *configuration) showQueue(name string) error {
	name, _, _ = strings.Cut(cmp.Or(name, "template"), "@")
	q, limit, slots := client.Queue{}, "INFINITY", 0
	if i := slices.IndexFunc(f.queues, func(q client.Queue) bool { return request.QueueMatcher(name)(q.Name) }); i >= 0 {
		q, name = f.queues[i], request.QueueName(f.queues[i].Name)
	}
	hosts := f.hosts(func(w *client.Worker) bool {
		member := q.Name == "" || serves(w, q.Name)
		if member {
			slots = max(slots, w.Slots)
		}
		return member
	})
	if q.TimeLimit > 0 {
		limit = clock(q.TimeLimit.Duration())
	}
	const width = 22
	f.settings(width, "qname", name, "hostlist", orNone(hosts), "seq_no", q.Sequence, "load_thresholds", "NONE", "suspend_thresholds", "NONE",
		"nsuspend", 1, "suspend_interval", "00:05:00", "priority", 0, "min_cpu_interval", "00:05:00", "processors", "UNDEFINED",
		"qtype", "BATCH INTERACTIVE", "ckpt_list", "NONE", "pe_list", strings.Join(f.environments(), " "), "rerun", "TRUE", "slots", slots,
		"tmpdir", "/tmp", "shell", spec.ShellPath, "prolog", "NONE", "epilog", "NONE", "shell_start_mode", "unix_behavior")
	f.same(width, "starter_method suspend_method resume_method terminate_method", "NONE")
	f.settings(width, "notify", clock(proc.Grace), "owner_list", "NONE", "user_lists", orNone(q.Allow), "xuser_lists", orNone(q.Deny))
	f.same(width, "subordinate_list complex_values projects xprojects calendar", "NONE")
	f.settings(width, "initial_state", "default", "s_rt", "INFINITY", "h_rt", limit)
	f.same(width, "s_cpu h_cpu s_fsize h_fsize s_data h_data s_stack h_stack s_core h_core s_rss h_rss s_vmem h_vmem", "INFINITY")
	return nil
}

// environments has one of each kind that the grid has a use for. Any other name works too.
func (f *configuration) environments() []string {
	if len(f.workers) > 1 {
		return []string{"mpi", "smp"}
	}
	return []string{"smp"}
}

func (f *configuration) listEnvironments(string) error {
	return f.names("parallel environment", f.environments())
}

func (f *configuration) showEnvironment(name string) error {
	rule, controlled := "$pe_slots", "FALSE"
	if request.Spans(name) {
		rule, controlled = "$round_robin", "TRUE"
	}
	f.settings(19, "pe_name", name, "slots", spec.MaxCount)
	f.same(19, "user_lists xuser_lists start_proc_args stop_proc_args", "NONE")
	f.settings(19, "allocation_rule", rule, "control_slaves", controlled, "job_is_first_task", "TRUE", "urgency_slots", "min",
		"accounting_summary", "FALSE", "qsort_args", "NONE")
	return nil
}

func (f *configuration) listHosts(string) error {
	return f.names("execution host", f.hosts(func(*client.Worker) bool { return true }))
}

func (f *configuration) showHost(name string) error {
	i := slices.IndexFunc(f.workers, func(w client.Worker) bool { return w.Name == name })
	if i < 0 {
		return request.Rejected("%s is not an execution host", name)
	}
	w, values := &f.workers[i], []string{fmt.Sprint("slots=", f.workers[i].Slots)}
	for _, key := range slices.Sorted(maps.Keys(w.Resources)) {
		values = append(values, fmt.Sprint(key, "=", w.Resources[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(w.Labels)) {
		values = append(values, key+"="+w.Labels[key])
	}
	f.settings(22, "hostname", w.Name, "load_scaling", "NONE", "complex_values", strings.Join(values, ",")+when(w.GPUs > 0, fmt.Sprint(",gpu=", w.GPUs)),
		"load_values", fmt.Sprintf("load_avg=%f,arch=%s,num_proc=%d,mem_free=%s,mem_total=%s", load(w), request.Architecture(w), w.Cores, size(w.FreeMemory), size(w.Memory)),
		"processors", w.Cores)
	f.same(22, "user_lists xuser_lists projects xprojects usage_scaling report_variables", "NONE")
	return nil
}

func (f *configuration) listGroups(string) error {
	groups := map[string]bool{"@allhosts": true}
	for _, w := range f.workers {
		for _, group := range w.Groups {
			groups["@"+group] = true
		}
	}
	return f.names("host group list", slices.Collect(maps.Keys(groups)))
}

func (f *configuration) showGroup(name string) error {
	hosts := f.hosts(func(w *client.Worker) bool {
		return name == "@allhosts" || slices.Contains(w.Groups, strings.TrimPrefix(name, "@"))
	})
	if hosts == nil && name != "@allhosts" {
		return request.Rejected("Host group %q does not exist", name)
	}
	f.printf("group_name %s\nhostlist %s\n", name, orNone(hosts))
	return nil
}

func (f *configuration) listComplexes(string) error {
	counted, err := f.grid.Resources()
	complexes, consumable := slices.Clone(request.Complexes), map[string]string{"slots": "YES", "gpu": "JOB"}
	for _, r := range counted {
		complexes, consumable[r.Name] = append(complexes, request.Complex{Name: r.Name, Type: request.Integer}), "JOB"
	}
	for _, w := range f.workers {
		for label := range w.Labels {
			complexes = append(complexes, request.Complex{Name: label, Type: request.Text})
		}
	}
	byName := func(a, b request.Complex) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortStableFunc(complexes, byName)
	const format = "%-19s %-10s %-9s %-5s %-11s %-10s %-8s %s\n"
	f.printf(format+"#%s\n", "#name", "shortcut", "type", "relop", "requestable", "consumable", "default", "urgency ", strings.Repeat("-", 86))
	for _, c := range slices.CompactFunc(complexes, func(a, b request.Complex) bool { return byName(a, b) == 0 }) {
		relation, absent := "<=", cmp.Or(when(c.Type == request.Time, "0:0:0"), when(c.Name == "slots", "1"), "0")
		if c.Type == request.Text || c.Type == request.Host {
			relation, absent = "==", "NONE"
		} else if c.Type == request.Boolean || c.Name == "num_proc" {
			relation = "=="
		}
		f.printf(format, c.Name, cmp.Or(c.Shortcut, c.Name), c.Type, relation, "YES", cmp.Or(consumable[c.Name], when(c.Reserves, "JOB"), "NO"), absent, "0")
	}
	return err
}

// showGlobal and showScheduler have only the settings that mean something of Sheaf.
func (f *configuration) showGlobal(string) error {
	f.printf("#global:\n")
	f.settings(29, "shell_start_mode", "unix_behavior", "login_shells", "bash,sh,ksh", "enforce_project", "false", "load_report_time", clock(wire.Heartbeat),
		"max_unheard", clock(wire.Lease), "max_aj_instances", 0, "max_aj_tasks", spec.MaxTasks, "max_u_jobs", 0, "max_jobs", 0, "jsv_url", "none")
	return nil
}

func (f *configuration) showScheduler(string) error {
	shares, err := f.grid.Client.Shares(f.ctx)
	if err == nil {
		f.settings(34, "algorithm", shares.Order, "schedule_interval", "0:0:0", "maxujobs", 0, "schedd_job_info", "true",
			"halftime", int(shares.HalfLife.Duration().Hours()))
	}
	return err
}
