package present

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

func worker(w *core.WorkerView) client.Worker {
	m, state, reason := w.Machine, "ready", ""
	switch {
	case w.Left:
		state, reason = "lost", "it has left"
	case !w.Connected:
		state = "lost"
	case w.Restriction.Drain != 0:
		state = "draining"
	case w.Restriction.Quarantine > 0:
		state, reason = "quarantined", "it fails tasks that succeed elsewhere"
	case w.Owner != "":
		state, reason = "owner", w.Owner
	}
	var queues []string
	for _, q := range w.Seat.Queues {
		queues = append(queues, q.Name)
	}
	var left *client.Seconds
	if w.TimeLeft != nil {
		left = new(Seconds(w.TimeLeft.Truncate(time.Second)))
	}
	return client.Worker{
		Ephemeral: m.Ephemeral, Left: w.Left, TimeLeft: left, Attempts: w.Attempts,
		Groups: w.Seat.Groups, Queues: queues, PolicyGroup: w.Seat.PolicyGroup, Resources: w.Seat.Resources,
		Serves: w.Serves, Bandwidth: int64(w.Bandwidth), CacheUsed: w.Vitals.Cached, CacheLimit: cmp.Or(w.Vitals.Room, &spec.Bulk{}).Cache,
		Name: w.Name, State: state, Reason: reason, Since: Instant(w.Since), Running: w.Running, Queued: w.Queued,
		Slots: m.Capacity.CPUs, SlotsUsed: w.Used.CPUs, Memory: m.Capacity.Memory, GPUs: m.Capacity.GPUs,
		Hostname: m.Hostname, OS: m.OS, Arch: m.Arch, Cores: m.Cores, CPUCache: m.Cache, GPUModel: m.GPUModel,
		Benchmark: m.Benchmark, Labels: m.Labels, Shared: m.Shared, Version: m.Version,
		FreeMemory: w.Vitals.FreeMemory, FreeDisk: w.Vitals.FreeDisk, Load: w.Vitals.Load,
		Root: m.UID == "0", GridOwnerOnly: m.OwnerOnly,
		Latency: Seconds(w.Vitals.Latency), Skew: Seconds(w.Skew.Round(time.Second)),
	}
}

// Workers completes the core's list of workers by what the registry knows.
func Workers(views []core.WorkerView, members map[string]trust.Member) []client.Worker {
	listed, places := make([]client.Worker, len(views)), make(map[string]int, len(views))
	for i := range views {
		listed[i], places[views[i].Name] = worker(&views[i]), i
	}
	var unseen []client.Worker
	for name, m := range members {
		w := client.Worker{Name: name, State: string(m.Standing), Since: UnixTime(m.Since)}
		switch m.Standing {
		case trust.Approved:
			w.State, w.Reason = "lost", "it has yet to connect"
		case trust.Pending:
			w.Reason = fmt.Sprintf("from %s, with the key %s", m.From, WorkerKey(m))
		}
		if i, seen := places[name]; !seen {
			unseen = append(unseen, w)
		} else if m.Standing != trust.Approved {
			listed[i] = w
		}
	}
	slices.SortFunc(unseen, func(a, b client.Worker) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
	return append(listed, unseen...)
}

// WorkerKey is the fingerprint of a worker's key.
func WorkerKey(m trust.Member) string { return trust.Fingerprint([]byte(m.Key)) }
