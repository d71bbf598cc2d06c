package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

const qhostUsage = `[options]
  -h HOST,...     only these hosts
  -q              with their queues
  -j, -u USER,... with the jobs that run there, or these users'
  -ncb            without the columns of sockets, cores and threads
  -xml            as XML, without jobs`

// hostColumn is one of qhost's. Its width is negative if it is set flush left.
type hostColumn struct {
	title, name string
	width       int
	// value is nil for what Sheaf does not measure.
	value func(*client.Worker) string
}

func size(bytes int64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1fG", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%.1fM", float64(bytes)/(1<<20))
}

func cores(w *client.Worker) string { return fmt.Sprint(w.Cores) }

var hostColumns = []hostColumn{
	{"ARCH", "arch_string", -12, request.Architecture},
	{"NCPU", "num_proc", 4, cores},
	{"NSOC", "m_socket", 4, nil},
	{"NCOR", "m_core", 4, nil},
	{"NTHR", "m_thread", 4, cores},
	{"LOAD", "load_avg", 5, func(w *client.Worker) string { return when(w.State != "lost", fmt.Sprintf("%.2f", load(w))) }},
	{"MEMTOT", "mem_total", 7, func(w *client.Worker) string { return size(w.Memory) }},
	{"MEMUSE", "mem_used", 7, func(w *client.Worker) string { return when(w.State != "lost", size(max(w.Memory-w.FreeMemory, 0))) }},
	{"SWAPTO", "swap_total", 7, nil},
	{"SWAPUS", "swap_used", 7, nil},
}

// of is the column's value for a worker, or with nil for the host "global".
func (h hostColumn) of(w *client.Worker) string {
	if w == nil || h.value == nil {
		return "-"
	}
	return cmp.Or(h.value(w), "-")
}

func queuesOn(w *client.Worker) []string {
	if len(w.Queues) == 0 {
		return []string{""}
	}
	return w.Queues
}

func (c *call) qhost(args []string) error {
	o, err := c.parse(args, "-q -j -ncb -xml", "-h -u", "")
	if err != nil {
		return err
	} else if o.has("-xml") && (o.has("-j") || o.has("-u")) {
		return c.misuse("-xml cannot go with -j or -u: `qstat -f -xml` has the jobs of each host")
	} else if err := c.identify(); err != nil {
		return err
	}
	workers, err := c.grid.Workers()
	if err != nil {
		return err
	}
	matches := request.Matcher(strings.Join(request.List(cmp.Or(o["-h"], "*")), "|"))
	if workers = slices.DeleteFunc(workers, func(w client.Worker) bool { return !matches(w.Name) && !matches(w.Hostname) }); len(workers) == 0 && o.has("-h") {
		return request.Rejected("error: can't resolve hostname %q", o["-h"])
	}
	slices.SortFunc(workers, func(a, b client.Worker) int { return cmp.Compare(a.Name, b.Name) })
	columns := hostColumns
	if o.has("-ncb") {
		columns = slices.Delete(slices.Clone(columns), 2, 5)
	}
	if o.has("-xml") {
		c.printHostsXML(workers, columns, o.has("-q"))
		return nil
	}
	l := &listing{call: c, options: options{"-u": cmp.Or(o["-u"], "*"), "-s": "rs"}}
	if o.has("-j") || o.has("-u") {
		if err := l.gather(); err != nil {
			return err
		}
	}
	l.printHosts(workers, columns, o.has("-q"))
	return nil
}

func (l *listing) printHosts(workers []client.Worker, columns []hostColumn, withQueues bool) {
	line := func(name string, value func(hostColumn) string) string {
		text := fmt.Sprintf("%-23s", name)
		for _, column := range columns {
			text += fmt.Sprintf(" %*s", column.width, value(column))
		}
		return text
	}
	header := line("HOSTNAME", func(h hostColumn) string { return h.title })
	l.printf("%s\n%s\n%s\n", header, strings.Repeat("-", len(header)), line("global", func(h hostColumn) string { return h.of(nil) }))
	headed := false
	for _, w := range workers {
		l.printf("%s\n", line(w.Name, func(h hostColumn) string { return h.of(&w) }))
		for _, queue := range queuesOn(&w) {
			if withQueues {
				l.printf("   %-20s BIP   %-14s%s\n", request.QueueName(queue), fmt.Sprintf("0/%d/%d", w.SlotsUsed, w.Slots), condition(&w))
			}
		}
		for _, r := range l.begun {
			if r.task.Worker != w.Name {
				continue
			}
			if !headed {
				headed = true
				l.printf("   job-ID  prior   name       user         state submit/start at     queue      master ja-task-ID \n   %s\n", strings.Repeat("-", 94))
			}
			l.printf("   %s %-10.10s MASTER %s\n", l.start(r), r.queue(), cmp.Or(r.taskList(), noTasks))
		}
	}
}

func (c *call) printHostsXML(workers []client.Worker, columns []hostColumn, withQueues bool) {
	c.printf("<?xml version='1.0'?>\n<qhost xmlns:xsd=\"%sqhost/qhost.xsd\">\n", schemas)
	host := func(name string, w *client.Worker) {
		c.printf(" <host name='%s'>\n", escaped(name))
		for _, column := range columns {
			c.printf("   <hostvalue name='%s'>%s</hostvalue>\n", column.name, escaped(column.of(w)))
		}
		for i := 0; w != nil && withQueues && i < len(queuesOn(w)); i++ {
			queue := escaped(request.QueueName(queuesOn(w)[i]))
			c.printf(" <queue name='%s'>\n", queue)
			for _, pair := range [][2]any{{"qtype_string", "BIP"}, {"slots_used", w.SlotsUsed}, {"slots", w.Slots}, {"slots_resv", 0}, {"state_string", condition(w)}} {
				c.printf("   <queuevalue qname='%s' name='%s'>%v</queuevalue>\n", queue, pair[0], pair[1])
			}
			c.printf(" </queue>\n")
		}
		c.printf(" </host>\n")
	}
	host("global", nil)
	for _, w := range workers {
		host(w.Name, &w)
	}
	c.printf("</qhost>\n")
}
