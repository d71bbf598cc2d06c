package present

import (
	"math"

	"sheaf/client"
	"sheaf/internal/ledger"
	"sheaf/internal/wire"
)

// Usage is one line of a report.
func Usage(key ledger.Key, t *ledger.Total) client.Usage {
	round := func(s float64) client.Seconds { return client.Seconds(math.Round(s*1e6) / 1e6) }
	r, reserved := &t.Reserved, 0.0
	for _, part := range r {
		reserved += part
	}
	return client.Usage{
		Period: key.Period, User: key.User, Queue: key.Queue, Worker: key.Worker, Job: key.Job, Name: t.Name,
		Attempts: t.Attempts, Succeeded: t.Succeeded, Duration: round(t.Wall),
		CPUReserved: round(reserved), CPUUsed: round(t.Used), CPUMeasured: round(t.Measured),
		GPUReserved: round(t.GPU), MemoryReserved: math.Round(t.Memory), PeakMemory: t.PeakMemory,
		Spent: client.Spent{
			Useful: round(r[ledger.Useful]), Failed: round(r[ledger.Failed]), Cancelled: round(r[ledger.Cancelled]),
			LostCopy: round(r[ledger.LostCopy]), Evicted: round(r[ledger.Evicted]), LostWorker: round(r[ledger.LostWorker]),
			Running: round(r[ledger.Running]),
		},
	}
}

var fates = map[ledger.Fate]client.Fate{
	ledger.Useful: client.FateUseful, ledger.Failed: client.FateFailed, ledger.Cancelled: client.FateCancelled,
	ledger.LostCopy: client.FateLostCopy, ledger.Evicted: client.FateEvicted, ledger.LostWorker: client.FateLostWorker,
	ledger.Running: client.FateRunning,
}

// UsageEntry is one attempt in the ledger.
func UsageEntry(e *ledger.Entry) client.Attempt {
	span := func(micros int64) client.Seconds { return client.Seconds(micros) / 1e6 }
	a := e.Account
	attempt := client.Attempt{
		Job: a.Job, Name: a.Name, Task: e.Task, Number: e.Number, Tasks: e.Tasks, Succeeded: e.Succeeded,
		User: a.User, Queue: a.Queue, Worker: e.Worker, Copy: e.Copy, Member: e.Holder,
		Submitted: Instant(a.Submitted), Started: Instant(e.Started()), Duration: span(e.Duration),
		Outcome: Outcomes[e.Outcome], Fate: fates[e.Fate], Kept: span(e.Kept),
		CPUs: a.CPUs, GPUs: float64(a.MilliGPUs) / 1000, Memory: a.Memory,
	}
	if e.Fate != ledger.Running {
		attempt.Ended = Instant(e.Ended)
	}
	if e.Measured() {
		attempt.CPUUsed, attempt.PeakMemory = new(span(e.CPU)), new(e.PeakMemory)
	}
	if e.Measured() && e.Outcome != wire.WorkerError && !e.Holder {
		attempt.ExitCode = new(int(e.ExitCode))
	}
	return attempt
}
