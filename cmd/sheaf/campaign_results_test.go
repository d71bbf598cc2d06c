//go:build linux && heavy

package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"sheaf/client"
)

// remarks are the watcher's own lines, which can come in the middle of a task's, and so also the ends of lines.
var remarks = regexp.MustCompile(`(sheaf: .*)?\n`)

// checkResults holds all that the user was given to the attempts that the grid's ledger has accepted.
func (c *campaign) checkResults(job int64) {
	id := fmt.Sprint(job)
	stamps := c.acceptedStamps(job)
	c.checkLines("what the watcher printed", c.watcher.stdout(), stamps)
	c.checkLines("the stored logs", c.ok("logs", id), stamps)
	longLog := "long-" + strings.ReplaceAll(strings.TrimSpace(numbers(longLines)), "\n", "\nlong-") + "\n"
	equal(c.t, "the long logs that the watcher printed", remarks.ReplaceAllString(c.watcher.stderr(), ""),
		strings.Repeat(strings.ReplaceAll(longLog, "\n", ""), c.tasks/longEvery))
	equal(c.t, "the long logs that are stored", c.ok("logs", "--stderr", id), strings.Repeat(longLog, c.tasks/longEvery))
	c.checkFiles("delivered", stamps)
	c.ok("fetch", id, "--into", "fetched")
	c.checkFiles("fetched", stamps)
}

// acceptedStamps returns, for each task, the stamp of the one run that was its one accepted attempt.
func (c *campaign) acceptedStamps(job int64) map[int]string {
	runs, total := map[string][]string{}, 0
	for line := range strings.Lines(c.read("ran")) {
		attempt := line[:strings.LastIndexByte(line, ' ')]
		runs[attempt], total = append(runs[attempt], strings.TrimSpace(line)), total+1
	}
	stamps, fates, attempts := map[int]string{}, map[client.Fate]int{}, 0
	wrong := c.complainer()
	for _, a := range report[client.Attempt](c.grid, "usage", "--attempts") {
		if a.Job != job {
			continue
		}
		attempts++
		fates[a.Fate]++
		attempt := fmt.Sprint(a.Task, " ", a.Number, " ", a.Worker)
		ran := runs[attempt]
		if len(ran) > 0 {
			runs[attempt] = ran[:len(ran)-1]
		}
		switch {
		case a.Succeeded == 0:
		case stamps[int(a.Task)] != "":
			wrong("a second attempt was accepted: %+v", a)
		case len(ran) == 0:
			wrong("an attempt was accepted that never ran: %+v", a)
		default:
			stamps[int(a.Task)] = ran[len(ran)-1]
		}
	}
	// A start that the server never heard of is no attempt, and leaves its number to the next.
	unheard, interrupted := 0, c.interrupted()
	for attempt, ran := range runs {
		if unheard += len(ran); len(ran) > 0 && !interrupted[strings.Fields(attempt)[2]] {
			wrong("the ledger has no attempt for %q, although that worker was neither killed nor lost", ran)
		}
	}
	equal(c.t, "the tasks that have an accepted attempt", len(stamps), c.tasks)
	equal(c.t, "the attempts that are still running", fates[client.FateRunning], 0)
	c.t.Logf("%d tasks were accepted once each, of %d attempts %v; their command ran %d times, %d of them unknown to the server",
		len(stamps), attempts, fates, total, unheard)
	return stamps
}

// interrupted has the workers that were killed, or that a server gave up for lost.
func (c *campaign) interrupted() map[string]bool {
	names := map[string]bool{}
	for _, w := range c.workers {
		names[w.name] = len(w.lives) > 1
		for _, s := range c.servers {
			for _, life := range s.lives {
				names[w.name] = names[w.name] || strings.Contains(life.stderr(), "worker gone name="+w.name)
			}
		}
	}
	return names
}

// checkLines demands each task's stamp once, in any order, and nothing else.
func (c *campaign) checkLines(what, text string, stamps map[int]string) {
	seen, wrong := map[int]bool{}, c.complainer()
	for line := range strings.Lines(text) {
		index, _, _ := strings.Cut(line, " ")
		task, _ := strconv.Atoi(index)
		if seen[task] {
			wrong("%s: task %d is there twice", what, task)
		} else if seen[task] = true; line != stamps[task]+"\n" {
			wrong("%s: %q is not the accepted %q", what, line, stamps[task])
		}
	}
	equal(c.t, "the tasks in "+what, len(seen), c.tasks)
}

// checkFiles demands each task's output in a directory, and nothing else.
func (c *campaign) checkFiles(dir string, stamps map[int]string) {
	long, wrong := numbers(longLines), c.complainer()
	for task := 1; task <= c.tasks; task++ {
		name, want := fmt.Sprint(dir, "/out/", task), stamps[task]+" "+campaignInput+"\n"
		if task%longEvery == 0 {
			want += long
		}
		if got := c.read(name); got != want {
			wrong("%s has the %d bytes %.100q, and the accepted attempt wrote the %d bytes %.100q", name, len(got), got, len(want), want)
		}
	}
	for name, want := range map[string]int{dir: 1, dir + "/out": c.tasks} {
		entries, err := os.ReadDir(c.path(name))
		c.must(err)
		equal(c.t, "the entries of "+name, len(entries), want)
	}
}

// complainer returns an Errorf that says only the first few of its errors.
func (c *campaign) complainer() func(format string, args ...any) {
	said := 0
	return func(format string, args ...any) {
		c.t.Helper()
		if said++; said <= 10 {
			c.t.Errorf(format, args...)
		}
	}
}
