package gridengine

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

const qstatUsage = `[options]
  -u USER,...     these users' jobs, or with '*' all that you may see (default: your own)
  -s [prsha]      only pending, running, suspended or held jobs, or all
  -q QUEUE,...    only these queues, and the jobs that run in them or may
  -j [JOB,...]    all about some jobs, by id, name or pattern; alone, why your jobs wait
  -f, -ne         by host and queue; without the empty ones
  -g c            a summary of each queue
  -g d            a line for each task of an array
  -g t, -t        a line for each host of a parallel job
  -pe NAME        only the queues that have this parallel environment, which is all
  -r              with what each job asked for
  -xml            as XML`

// listing is what qstat shows without -j.
type listing struct {
	*call
	options
	begun, pending []*row
	// queues are those that were chosen. They are set only if they are shown.
	queues []client.Queue
}

func (c *call) qstat(args []string) error {
	o, err := c.parse(args, "-f -ne -r -t -xml -ncb", "-u -s -q -g -pe", "-j")
	switch {
	case err != nil:
		return err
	case strings.Trim(o["-g"], "cdt,") != "":
		return c.misuse("invalid option argument \"-g %s\"", o["-g"])
	case strings.Trim(o["-s"], "prshaudjo,") != "":
		return c.misuse("invalid option argument \"-s %s\"", o["-s"])
	}
	if err := c.identify(); err != nil {
		return err
	} else if o["-j"] != "" {
		return c.showJobs(request.List(o["-j"]), o.has("-xml"))
	}
	l := &listing{call: c, options: o}
	if o.has("-t") {
		o["-g"] += "t"
	}
	if o.has("-f") || o.has("-q") || l.grouped("c") {
		if l.queues, err = c.chooseQueues(o["-q"]); err != nil {
			return err
		}
	}
	if l.grouped("c") {
		return l.printSummary()
	}
	switch err := l.gather(); {
	case err != nil:
		return err
	case o.has("-j"):
		return l.printReasons()
	case o.has("-xml"):
		return l.printXML()
	case o.has("-f"):
		return l.printFull()
	}
	l.printPlain()
	return nil
}

func (l *listing) grouped(letter string) bool { return strings.Contains(l.options["-g"], letter) }

// chooseQueues takes a name that the grid does not have for all, as qsub does.
func (c *call) chooseQueues(list string) ([]client.Queue, error) {
	queues, err := c.grid.Queues()
	var patterns []string
	for _, entry := range request.List(list) {
		queue, _, _ := strings.Cut(entry, "@")
		patterns = append(patterns, cmp.Or(queue, "*"))
	}
	matches := request.QueueMatcher(strings.Join(patterns, "|"))
	if chosen := slices.DeleteFunc(slices.Clone(queues), func(q client.Queue) bool { return !matches(q.Name) }); len(chosen) > 0 {
		return chosen, err
	}
	return queues, err
}

// onChosenHost reports whether -q leaves a worker in.
func (l *listing) onChosenHost(worker string) bool {
	entries := request.List(l.options["-q"])
	return len(entries) == 0 || slices.ContainsFunc(entries, func(entry string) bool {
		_, host, _ := strings.Cut(entry, "@")
		return host == "" || host[0] == '@' || request.Matcher(host)(worker)
	})
}

func (l *listing) gather() error {
	statuses, err := l.grid.Jobs()
	if err != nil {
		return err
	}
	wanted := func(owner string) bool { return owner == l.me }
	if l.has("-u") {
		wanted = l.isAmong(request.List(strings.ReplaceAll(l.options["-u"], "$user", l.me)))
	}
	jobs, err := l.inspectAll(slices.DeleteFunc(statuses, func(j client.Job) bool { return !wanted(j.User) }))
	for _, j := range jobs {
		for _, r := range j.rows {
			if l.shows(r) && r.task != nil {
				l.begun = append(l.begun, r)
			} else if l.shows(r) {
				l.pending = append(l.pending, r)
			}
		}
	}
	slices.SortStableFunc(l.pending, func(a, b *row) int { return cmp.Compare(b.priority(), a.priority()) })
	return err
}

var stateLetters = map[string]string{Queued: "pa", Erred: "pa", Held: "pha", Running: "ra", HeldRunning: "rha", Suspended: "sa"}

func (l *listing) shows(r *row) bool {
	// The letter after an h says which kind of hold, of which there is only one.
	states := strings.NewReplacer("hs", "h", "ha", "h").Replace(l.options["-s"])
	if states != "" && !strings.ContainsAny(states, stateLetters[r.state]) {
		return false
	}
	return !l.has("-q") || (r.task == nil || l.onChosenHost(r.task.Worker)) && slices.ContainsFunc(l.queues, func(q client.Queue) bool {
		if r.task != nil && r.task.Queue != "" {
			return r.task.Queue == q.Name
		}
		return len(r.Queues) == 0 || slices.Contains(r.Queues, q.Name)
	})
}

// lines yields rows as they are printed: under -g d, one for each pending task.
func (l *listing) lines(rows []*row) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		for _, r := range rows {
			if r.task != nil || !l.grouped("d") {
				if !yield(r) {
					return
				}
				continue
			}
			for index := range r.tasks.each {
				if !yield(&row{job: r.job, state: r.state, tasks: ranges{{First: index, Last: index, Step: 1}}}) {
					return
				}
			}
		}
	}
}

// start is the columns that all listings have.
func (c *call) start(r *row) string {
	return fmt.Sprintf("%7d %.5f %-10.10s %-12.12s %-5s %s", r.ID, r.priority(), r.asked.Name, c.userName(r.User), r.state, r.since().Format("01/02/2006 15:04:05"))
}

func (l *listing) printPlain() {
	if len(l.begun)+len(l.pending) == 0 {
		return
	}
	header := "job-ID  prior   name       user         state submit/start at     queue                          slots ja-task-ID "
	if l.grouped("t") {
		header = strings.Replace(header, "slots", "master", 1)
	}
	l.printf("%s\n%s\n", header, strings.Repeat("-", len(header)-1))
	for r := range l.lines(slices.Concat(l.begun, l.pending)) {
		switch {
		case !l.grouped("t"):
			l.printf("%s %-30.30s %5d %s\n", l.start(r), r.queue(), r.slots(), cmp.Or(r.taskList(), noTasks))
		case r.task == nil:
			l.printf("%s %-30s %6s %s\n", l.start(r), "", "", cmp.Or(r.taskList(), noTasks))
		default:
			l.printf("%s %-30.30s MASTER %s\n", l.start(r), r.queue(), cmp.Or(r.taskList(), noTasks))
			for _, member := range r.task.Members {
				l.printf("%s %-30.30s SLAVE  %s\n", l.start(r), request.QueueName(r.task.Queue)+"@"+member, cmp.Or(r.taskList(), noTasks))
			}
		}
		l.printRequest(r)
	}
}

// noTasks fills the last column of a job that is no array.
const noTasks = "       "

// printRequest is -r.
func (l *listing) printRequest(r *row) {
	if !l.has("-r") {
		return
	}
	line := func(label, value string) { l.printf("       %-17s %s\n", label, value) }
	optional := func(label, value string) {
		if value != "" {
			line(label, value)
		}
	}
	line("Full jobname:", r.asked.Name)
	if optional("Master Queue:", r.queue()); r.asked.PE != "" {
		if line("Requested PE:", r.asked.PE+" "+r.asked.Slots); r.task != nil {
			line("Granted PE:", fmt.Sprint(r.asked.PE, " ", r.slots()))
		}
	}
	var hard []string
	for _, resource := range r.asked.Hard.Resources {
		hard = append(hard, resource.String()+" (0.000000)")
	}
	indent := "\n" + strings.Repeat(" ", 25)
	line("Hard Resources:", strings.Join(hard, indent))
	line("Soft Resources:", strings.ReplaceAll(r.asked.Soft.List(), ",", indent))
	optional("Hard requested queues:", strings.Join(r.asked.Hard.Queues, ", "))
	whole, each := request.Awaited(&r.Job)
	optional("Predecessor Jobs (request):", strings.Join(r.asked.After, ", "))
	optional("Predecessor Jobs:", strings.Join(whole, ", "))
	optional("Predecessor Array Jobs (request):", strings.Join(r.asked.AfterEach, ", "))
	optional("Predecessor Array Jobs:", strings.Join(each, ", "))
	line("Binding:", "NONE")
}

// printReasons is -j without jobs.
func (l *listing) printReasons() error {
	var last *job
	for _, r := range l.pending {
		if r.job != last {
			reason, err := l.reason(r.job)
			if last = r.job; err != nil {
				return err
			}
			l.printf("%s\n\t%d\n", reason, r.ID)
		}
	}
	return nil
}
