package metrics

import (
	"iter"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/disk"
)

// This file has the gauges, which are read off the state at each scrape and cost nothing in between.

// gauges are those of one moment.
type gauges struct{ metrics []prometheus.Metric }

// Describe makes this an unchecked collector, as suits one that is used once.
func (*gauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (g *gauges) Collect(to chan<- prometheus.Metric) {
	for _, m := range g.metrics {
		to <- m
	}
}

func (g *gauges) add(name, help string, value float64) {
	g.metrics = append(g.metrics, prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value))
}

// addBy adds a gauge for each value of a label.
func (g *gauges) addBy(name, help, label string, values map[string]int64) {
	desc := prometheus.NewDesc(name, help, []string{label}, nil)
	for key, value := range values {
		m, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), key)
		if err != nil {
			m = prometheus.NewInvalidMetric(desc, err)
		}
		g.metrics = append(g.metrics, m)
	}
}

// zeros makes sure that a series is there before it first counts anything.
func zeros[T ~string](keys ...T) map[string]int64 {
	counts := make(map[string]int64, len(keys))
	for _, key := range keys {
		counts[string(key)] = 0
	}
	return counts
}

var (
	jobStates    = []client.State{client.Waiting, client.Held, client.Running, client.Succeeded, client.Failed, client.Cancelled}
	workerStates = []string{"ready", "owner", "draining", "quarantined", "lost", "pending", "revoked"}
)

// State gathers the gauges of one scrape.
type State struct{ gauges }

// AddJobs does not look at single tasks.
func (s *State) AddJobs(views iter.Seq[core.JobView]) {
	jobs := zeros(jobStates...)
	var sum core.JobView
	for v := range views {
		jobs[string(v.Status)]++
		sum.Waiting, sum.Held, sum.Running = sum.Waiting+v.Waiting, sum.Held+v.Held, sum.Running+v.Running
		sum.Succeeded, sum.Failed, sum.Cancelled = sum.Succeeded+v.Succeeded, sum.Failed+v.Failed, sum.Cancelled+v.Cancelled
	}
	s.addBy("sheaf_jobs", "Jobs that have not been forgotten, by state.", "state", jobs)
	s.addBy("sheaf_tasks", "Tasks of the jobs that have not been forgotten, by state.", "state", map[string]int64{
		string(client.Waiting): sum.Waiting - sum.Held, string(client.Held): sum.Held, string(client.Running): sum.Running,
		string(client.Succeeded): sum.Succeeded, string(client.Failed): sum.Failed, string(client.Cancelled): sum.Cancelled,
	})
}

// AddWorkers takes the listing of workers, so as to agree with it.
func (s *State) AddWorkers(listed []client.Worker) {
	count, slots, used := zeros(workerStates...), zeros(workerStates...), zeros(workerStates...)
	for i := range listed {
		w := &listed[i]
		count[w.State]++
		slots[w.State] += int64(w.Slots)
		used[w.State] += int64(w.SlotsUsed)
	}
	s.addBy("sheaf_workers", "Workers, by state.", "state", count)
	s.addBy("sheaf_worker_slots", "Slots that workers offer, by the worker's state.", "state", slots)
	s.addBy("sheaf_worker_slots_used", "Slots that tasks have, by the worker's state.", "state", used)
}

// AddQueues labels by the names in the administrator's configuration.
func (s *State) AddQueues(queues []core.QueueView) {
	slots, used, waiting := map[string]int64{}, map[string]int64{}, map[string]int64{}
	for _, q := range queues {
		slots[q.Name], used[q.Name], waiting[q.Name] = int64(q.CPUs), int64(q.Used), q.Waiting
	}
	s.addBy("sheaf_queue_slots", "Slots of a queue's connected workers.", "queue", slots)
	s.addBy("sheaf_queue_slots_used", "Slots that a queue's own tasks have.", "queue", used)
	s.addBy("sheaf_queue_tasks_waiting", "Tasks that could start in a queue. One may count in several.", "queue", waiting)
}

// AddServer adds what concerns the server that has run the grid since some time, and its cluster.
func (s *State) AddServer(dir string, since time.Time, servers, lost int) {
	if free := disk.Free(dir); free != math.MaxInt64 {
		s.add("sheaf_disk_free_bytes", "Free space under the server's directory.", float64(free))
	}
	s.add("sheaf_leader_start_time_seconds", "When this server last took the lead or opened its store, in Unix time.", float64(since.UnixMilli())/1e3)
	s.add("sheaf_servers", "The grid's servers, this one included.", float64(servers))
	s.add("sheaf_servers_lost", "Servers that the leader has not lately heard from.", float64(lost))
}
