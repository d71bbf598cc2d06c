package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// This file has the views of qstat that go by queue.

// instance is a queue on one worker.
type instance struct {
	queue  string
	worker client.Worker
	rows   []*row
}

func (i *instance) name() string { return request.QueueName(i.queue) + "@" + i.worker.Name }

func serves(w *client.Worker, queue string) bool {
	return slices.Contains(w.Queues, queue) || len(w.Queues) == 0 && request.QueueName(queue) == request.QueueName("")
}

// load is a worker's load average.
func load(w *client.Worker) float64 { return w.Load * float64(max(w.Cores, 1)) }

// condition is a queue's state on a worker: unknown, disabled, in error, or in alarm for its owner's sake.
func condition(w *client.Worker) string {
	return map[string]string{"lost": "au", "draining": "d", "quarantined": "E", "owner": "a"}[w.State]
}

func (l *listing) instances() (instances []*instance, err error) {
	workers, err := l.grid.Workers()
	running := map[string][]*row{}
	for _, r := range l.begun {
		running[r.queue()] = append(running[r.queue()], r)
	}
	for _, q := range l.queues {
		for _, w := range workers {
			i := &instance{queue: q.Name, worker: w}
			if i.rows = running[i.name()]; serves(&w, q.Name) && l.onChosenHost(w.Name) && (len(i.rows) > 0 || !l.has("-ne")) {
				instances = append(instances, i)
			}
		}
	}
	return instances, err
}

func (l *listing) printFull() error {
	instances, err := l.instances()
	if err != nil {
		return err
	}
	jobs := func(rows []*row) {
		for r := range l.lines(rows) {
			l.printf("%s %5d %s\n", l.start(r), r.slots(), cmp.Or(r.taskList(), noTasks))
			l.printRequest(r)
		}
	}
	if len(instances) > 0 {
		l.printf("queuename                      qtype resv/used/tot. load_avg arch          states\n")
	}
	for _, i := range instances {
		w, average := &i.worker, "-NA-"
		if w.State != "lost" {
			average = fmt.Sprintf("%.2f", load(w))
		}
		l.printf("%s\n%-30.30s BIP   %-14s %-8s %-13s %s\n", strings.Repeat("-", 81),
			i.name(), fmt.Sprintf("0/%d/%d", w.SlotsUsed, w.Slots), average, request.Architecture(w), condition(w))
		jobs(i.rows)
	}
	if rule := strings.Repeat("#", 76); len(l.pending) > 0 {
		l.printf("\n%s\n%s\n%[1]s\n", rule, strings.Repeat(" - PENDING JOBS", 5))
		jobs(l.pending)
	}
	return nil
}

// summary is a queue's slots.
type summary struct {
	name                                 string
	load                                 float64
	used, available, total, alarmed, out int
}

func summarise(q client.Queue, workers []client.Worker) summary {
	s, hosts := summary{name: request.QueueName(q.Name), used: q.SlotsUsed}, 0.0
	for _, w := range workers {
		if !serves(&w, q.Name) {
			continue
		}
		switch s.total += w.Slots; condition(&w) {
		case "":
			s.available += max(w.Slots-w.SlotsUsed, 0)
		case "a":
			s.alarmed += w.Slots
		default:
			s.out += w.Slots
		}
		if w.State != "lost" {
			hosts++
			s.load += (w.Load - s.load) / hosts
		}
	}
	return s
}

// printSummary is -g c.
func (l *listing) printSummary() error {
	workers, err := l.grid.Workers()
	if err != nil {
		return err
	}
	if !l.has("-xml") {
		l.printf("CLUSTER QUEUE                   CQLOAD   USED    RES  AVAIL  TOTAL aoACDS  cdsuE  \n%s\n", strings.Repeat("-", 80))
		for _, q := range l.queues {
			s := summarise(q, workers)
			l.printf("%-30s %7.2f %6d %6d %6d %6d %6d %6d \n", s.name, s.load, s.used, 0, s.available, s.total, s.alarmed, s.out)
		}
		return nil
	}
	l.document("job_info", "qstat/qstat.xsd", func(x *tree) {
		for _, q := range l.queues {
			s := summarise(q, workers)
			x.branch("cluster_queue_summary", func() {
				x.leaves("name", s.name, "load", fmt.Sprintf("%.5f", s.load), "used", s.used, "resv", 0, "available", s.available,
					"total", s.total, "temp_disabled", s.alarmed, "manual_intervention", s.out)
			})
		}
	})
	return nil
}
