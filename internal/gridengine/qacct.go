package gridengine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

const qacctUsage = `[options]
  -j [JOB]              a record for each task of a job, by id, name or pattern
  -t RANGE              only these tasks
  -o [USER], -q [QUEUE], -h [HOST]    only this one; and without -j, a sum for each
  -d DAYS, -b TIME, -e TIME           only what ran in the last days, or from or until [[CC]YY]MMDDhhmm`

// query is what qacct is asked.
type query struct {
	*call
	options
	filter client.UsageFilter
	tasks  *request.Range
	wanted func(*client.Attempt) bool
}

func (c *call) qacct(args []string) error {
	o, err := c.parse(args, "", "-t -d -b -e", "-j -o -q -h")
	if err != nil {
		return err
	}
	q := &query{call: c, options: o}
	if err := cmp.Or(q.read(), c.identify()); err != nil {
		return err
	} else if o.has("-j") {
		return q.printRecords()
	}
	return q.printSums()
}

func (q *query) read() (err error) {
	o, now := q.options, time.Now()
	if o.has("-t") {
		q.tasks, err = request.ParseRange(o["-t"])
	}
	if o.has("-b") && err == nil {
		q.filter.Since, err = request.ParseDate(o["-b"], now)
	}
	if o.has("-e") && err == nil {
		q.filter.Until, err = request.ParseDate(o["-e"], now)
	}
	if days, bad := strconv.ParseUint(o["-d"], 10, 16); o.has("-d") && bad != nil {
		return q.misuse("invalid option argument \"-d %s\"", o["-d"])
	} else if o.has("-d") && o.has("-b") {
		q.filter.Until = q.filter.Since.AddDate(0, 0, int(days))
	} else if o.has("-d") {
		q.filter.Since = cmp.Or(q.filter.Until, now).AddDate(0, 0, -int(days))
	}
	name := cmp.Or(o["-j"], "*")
	if id, bad := strconv.ParseUint(name, 10, 63); bad == nil {
		q.filter.Job, name = int64(id), "*"
		if id == 0 {
			return request.Rejected("error: job id 0 not found")
		}
	}
	named, owned := request.Matcher(name), q.isAmong([]string{cmp.Or(o["-o"], "*")})
	queued, hosted := request.QueueMatcher(cmp.Or(o["-q"], "*")), request.Matcher(cmp.Or(o["-h"], "*"))
	q.wanted = func(a *client.Attempt) bool {
		return named(a.Name) && owned(a.User) && queued(a.Queue) && hosted(a.Worker) && (q.tasks == nil || q.tasks.Has(a.Task))
	}
	return err
}

// attempts passes on the chosen ones that have ended.
func (q *query) attempts(each func(*client.Attempt)) error {
	for a, err := range q.grid.Client.Attempts(q.ctx, q.filter) {
		if err != nil {
			return err
		} else if a.Fate != client.FateRunning && q.wanted(&a) {
			each(&a)
		}
	}
	return nil
}

func (q *query) printRecords() error {
	byJob := map[int64][]*client.Attempt{}
	if q.filter.Job != 0 {
		byJob[q.filter.Job] = nil
	} else if err := q.addUnrun(byJob); err != nil {
		return err
	}
	if err := q.attempts(func(a *client.Attempt) {
		if !a.Member && a.Fate != client.FateLostCopy {
			byJob[a.Job] = append(byJob[a.Job], a)
		}
	}); err != nil {
		return err
	}
	printed := false
	for _, id := range slices.Sorted(maps.Keys(byJob)) {
		if err := q.records(id, byJob[id], func(r *record) { printed = true; q.printRecord(r) }); err != nil {
			return err
		}
	}
	switch {
	case printed:
		return nil
	case q.tasks != nil:
		return request.Rejected("error: Job-array tasks %s.%s not found", q.options["-j"], q.tasks)
	case q.filter.Job != 0:
		return request.Rejected("error: job id %d not found", q.filter.Job)
	}
	return request.Rejected("error: job name %s not found", cmp.Or(q.options["-j"], "*"))
}

// addUnrun finds the chosen jobs that may have tasks which ended without an attempt.
func (q *query) addUnrun(byJob map[int64][]*client.Attempt) error {
	jobs, err := q.grid.Client.Jobs(q.ctx, client.JobsOptions{Ended: -1})
	named := request.Matcher(cmp.Or(q.options["-j"], "*"))
	for _, job := range jobs {
		if job.Tasks.Cancelled+job.Stranded > 0 && named(request.NameOf(&job)) {
			byJob[job.ID] = nil
		}
	}
	return err
}

// printSums adds up by the columns that were asked for.
func (q *query) printSums() error {
	type sum struct{ wall, cpu, memory float64 }
	sums, titles := map[[3]string]*sum{}, [3]string{when(q.has("-h"), "HOST"), when(q.has("-q"), "CLUSTER QUEUE"), when(q.has("-o"), "OWNER")}
	if titles == [3]string{} {
		sums[titles] = &sum{}
	}
	widths := [3]int{len(titles[0]), len(titles[1]), len(titles[2])}
	if err := q.attempts(func(a *client.Attempt) {
		key := [3]string{a.Worker, request.QueueName(a.Queue), q.userName(a.User)}
		for i := range key {
			key[i] = when(titles[i] != "", key[i])
			widths[i] = max(widths[i], len(key[i]))
		}
		s := cmp.Or(sums[key], &sum{})
		cpu, peak := use(a)
		s.wall, s.cpu, s.memory, sums[key] = s.wall+float64(a.Duration), s.cpu+cpu, s.memory+cpu*peak/(1<<30), s
	}); err != nil {
		return err
	}
	columns := func(key [3]string) (text string) {
		for i, value := range key {
			text += when(titles[i] != "", fmt.Sprintf("%-*s ", widths[i], value))
		}
		return text
	}
	header := fmt.Sprintf("%s%13s %13s %13s %13s %18s %18s %18s", columns(titles), "WALLCLOCK", "UTIME", "STIME", "CPU", "MEMORY", "IO", "IOW")
	q.printf("%s%s\n%s\n", when(titles == [3]string{}, "Total System Usage\n"), header, strings.Repeat("=", len(header)))
	for _, key := range slices.SortedFunc(maps.Keys(sums), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		s := sums[key]
		q.printf("%s%13.0f %13.3f %13.3f %13.3f %18.3f %18.3f %18.3f\n", columns(key), s.wall, s.cpu, 0.0, s.cpu, s.memory, 0.0, 0.0)
	}
	return nil
}

// use is an attempt's CPU seconds and peak bytes, or 0 where they are not known.
func use(a *client.Attempt) (cpu, peak float64) {
	return float64(*cmp.Or(a.CPUUsed, new(client.Seconds))), float64(*cmp.Or(a.PeakMemory, new(int64)))
}
