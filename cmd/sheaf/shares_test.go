//go:build linux && heavy

package main

import (
	"testing"

	"sheaf/client"
)

// Pitfall 15. It needs root, since a worker under the server's ordinary account serves only the owner.
func TestALabSharesOneQueue(t *testing.T) {
	g := startRootGrid(t, false)
	g.startWorker("w", 4)
	ann, bob := g.user("ann"), g.user("bob")
	flood := ann.submit("--sandbox", "--range", "1-10000", "--", "sleep", "600")
	g.untilRunning(flood, 4)
	few := bob.submit("--sandbox", "--range", "1-10", "--", "sleep", "600")
	bob.run("cancel", flood).exits(1, "there is no job")
	contains(t, "why", bob.ok("why", few), "2 users share 4 CPUs", "bob has 50% of their shares", "ann holds 4", "gets the next free slots")

	ann.ok("cancel", flood+".1-2")
	g.untilRunning(few, 2)
	ann.ok("cancel", flood+".3-4")
	held := map[string]int{}
	g.until("the freed slots to be taken", func() bool {
		cancelled := g.status(flood).Tasks.Cancelled
		for _, u := range report[client.Shares](bob, "shares")[0].Users {
			held[u.User] = u.Held
		}
		return cancelled == 4 && held["ann"]+held["bob"] == 4 && g.status(flood).Tasks.Running+g.status(few).Tasks.Running == 4
	})
	// How long ann had the grid to herself decides whether she owes bob a CPU.
	if ann := g.status(flood).Tasks.Running; ann < 1 || ann > 2 {
		t.Errorf("ann runs %d tasks, and the shares are %v", ann, held)
	}

	g.configure("queues: {staff: {allow: [ann]}}\n")
	bob.run("submit", "--sandbox", "--", "true").exits(2, "staff does not admit bob")
	contains(t, "why", bob.ok("why", few), "staff does not admit bob")
	contains(t, "the queues", bob.ok("queues"), "closed to you")
	bob.run("config", "show").exits(1, "administrators")
	contains(t, "the audit log", g.ok("audit"), "config.change")
}
