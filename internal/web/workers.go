package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/refusal"
	"sheaf/internal/web/chart"
)

const workersOnAPage = 100

// workerStates has first those that need somebody's attention.
var workerStates = []string{"pending", "quarantined", "ready", "owner", "draining", "lost", "revoked"}

type tally struct {
	State string
	Count int
}

func tallyStates(workers []client.Worker) (tallies []tally) {
	counts := map[string]int{}
	for _, w := range workers {
		counts[w.State]++
	}
	for _, state := range workerStates {
		if counts[state] > 0 {
			tallies = append(tallies, tally{state, counts[state]})
		}
	}
	return tallies
}

type workerRow struct {
	client.Worker
	// Speed is its benchmark over the median of those that have one.
	Speed   float64
	Actions []action
	Week    *chart.Week
}

// Connected reports whether its figures are of the present.
func (w workerRow) Connected() bool {
	return w.State != "lost" && w.State != "pending" && w.State != "revoked"
}

func rowsOf(workers []client.Worker) []workerRow {
	var benchmarks []float64
	for _, w := range workers {
		if w.Benchmark > 0 {
			benchmarks = append(benchmarks, w.Benchmark)
		}
	}
	slices.Sort(benchmarks)
	rows := make([]workerRow, len(workers))
	for i, w := range workers {
		if rows[i].Worker = w; w.Benchmark > 0 {
			rows[i].Speed = w.Benchmark / benchmarks[len(benchmarks)/2]
		}
	}
	return rows
}

func (v *visit) workerActions(w client.Worker, fields map[string]string) []action {
	verb, label := "drain", "Drain"
	switch w.State {
	case "pending", "revoked":
		verb, label = "approve", "Approve"
	case "draining", "quarantined":
		verb, label = "resume", "Resume"
	}
	if w.State == "lost" || !v.administers() {
		return nil
	}
	a := action{Path: "workers/" + url.PathEscape(w.Name) + "/" + verb, Label: label, Fields: fields}
	if verb == "approve" {
		a.Confirm = fmt.Sprintf("Let %s run users' commands and read their files? %s", w.Name, w.Reason)
	}
	return []action{a}
}

type workersPage struct {
	Total          int
	States         []choice
	Rows           []workerRow
	Previous, Next string
	First, Last    int
	Matching       int
	Week           *chart.Week
}

func (v *visit) workers() error {
	workers, err := v.grid.Workers(v.ctx)
	if err != nil {
		return err
	}
	week, err := clientx.Of(v.grid).Availability(v.ctx, "", time.Local)
	if err != nil {
		return err
	}
	p, tallies, states := workersPage{Total: len(workers), Week: chart.Hours(week)}, tallyStates(workers), []string{"all"}
	for _, t := range tallies {
		states = append(states, t.State)
	}
	var state string
	state, p.States = v.choose("state", states...)
	for i, t := range slices.Insert(tallies, 0, tally{"all", len(workers)}) {
		p.States[i].Label = fmt.Sprint(t.State, " ", t.Count)
	}
	rows := slices.DeleteFunc(rowsOf(workers), func(w workerRow) bool { return state != "all" && w.State != state })
	// Only those that ask for something come first, so that rows do not jump as owners come and go.
	slices.SortFunc(rows, func(a, b workerRow) int {
		rank := func(w workerRow) int { return min(slices.Index(workerStates, w.State), 2) }
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	})
	from, _ := strconv.Atoi(v.r.FormValue("from"))
	from = max(min(from, len(rows)-1), 0)
	p.First, p.Last, p.Matching = from+1, min(from+workersOnAPage, len(rows)), len(rows)
	if p.Rows = rows[from:p.Last]; from > 0 {
		p.Previous = v.linkWith("from", strconv.Itoa(max(from-workersOnAPage, 0)))
	}
	if p.Last < len(rows) {
		p.Next = v.linkWith("from", strconv.Itoa(p.Last))
	}
	for i := range p.Rows {
		p.Rows[i].Actions = v.workerActions(p.Rows[i].Worker, map[string]string{"state": state, "from": strconv.Itoa(from)})
	}
	return v.show("workers", page{Title: "Workers", Section: "workers", Live: true, Body: p})
}

func (v *visit) worker() error {
	workers, err := v.grid.Workers(v.ctx)
	if err != nil {
		return err
	}
	name := v.r.PathValue("worker")
	i := slices.IndexFunc(workers, func(w client.Worker) bool { return w.Name == name })
	if i < 0 {
		return refusal.New(client.CodeNotFound, "there is no such worker")
	}
	week, err := clientx.Of(v.grid).Availability(v.ctx, name, time.Local)
	if err != nil {
		return err
	}
	row := rowsOf(workers)[i]
	row.Actions, row.Week = v.workerActions(row.Worker, map[string]string{"stay": "1"}), chart.Hours(week)
	return v.show("worker", page{Title: "Worker " + name, Section: "workers", Live: true, Body: row})
}
