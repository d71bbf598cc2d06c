package broker

import (
	"slices"
	"testing"

	"sheaf/client"
	"sheaf/internal/broker/market"
)

func TestTheFailureRateCountsOnlyJobsThatRan(t *testing.T) {
	good := client.Job{State: client.Succeeded}
	rate, waiting := record([]client.Job{
		good, good, good,
		{State: client.Failed, Tasks: client.Counts{Failed: 1}},
		{State: client.Failed, Tasks: client.Counts{Failed: 2}, Stranded: 2},
		{State: client.Cancelled},
		{State: client.Running, Tasks: client.Counts{Waiting: 10, Failed: 1}, Held: 2, Blocked: 3},
	})
	if rate != 0.25 || waiting != 5 {
		t.Errorf("the rate is %v with %d waiting, want 0.25 with 5", rate, waiting)
	}
}

func TestOnlyWorkersThatTakeWorkArePublished(t *testing.T) {
	machines, bandwidth := resources([]client.Worker{
		{State: "ready", Slots: 4, SlotsUsed: 1, Bandwidth: 10}, {State: "ready", Slots: 4, SlotsUsed: 1, Bandwidth: 900},
		{State: "ready", Slots: 4, SlotsUsed: 1, Queued: 8, Bandwidth: 20}, {State: "owner", Slots: 8},
		{State: "lost", Slots: 64}, {State: "draining", Slots: 64}, {State: "quarantined", Slots: 64},
	})
	want := []market.Machines{{Count: 1, CPUs: 8}, {Count: 2, CPUs: 4, Free: 3}, {Count: 1, CPUs: 4}}
	if !slices.Equal(machines, want) || bandwidth != 20 {
		t.Errorf("got %+v at %d", machines, bandwidth)
	}
}

func TestALargeGridFitsInAReport(t *testing.T) {
	var workers []client.Worker
	for i := range 5000 {
		workers = append(workers, client.Worker{State: "ready", Slots: 8, SlotsUsed: i % 9, Memory: 16<<30 + int64(i)<<20})
	}
	machines, _ := resources(workers)
	count := 0
	for _, k := range machines {
		if count += k.Count; k.Memory < 16<<30 || k.Memory > workers[4999].Memory {
			t.Errorf("no worker is like %+v", k)
		}
	}
	if err := (market.Report{Grid: grid, Machines: machines}).Validate(); err != nil || count != 5000 {
		t.Errorf("%d workers are published: %v", count, err)
	}
}
