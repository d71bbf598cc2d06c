package report

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"html"
	"io"
	"regexp"
	"strings"
	"testing"

	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/sim"
)

var noCase = []string{""}

func write(t *testing.T, title string, rows []compare.Row, wants ...string) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, title, title, rows); err != nil {
		t.Fatal(err)
	}
	for _, want := range wants {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	for _, bad := range []string{"NaN", "Inf", "ZgotmplZ", "<script", "://", " style=", `width="-`} {
		if strings.Contains(page.String(), bad) {
			t.Errorf("the page has %q", bad)
		}
	}
	return page.String()
}

func TestASmallComparisonIsShownInFull(t *testing.T) {
	rows := pool{machines: 4, slots: 1, tasks: 7, widest: 1, length: 8}.rows(t, 3, noCase, []string{"a", "stuck", "b"})
	page := write(t, "Small", rows, "Means of 3 seeds", "Failed at seed 0: 3 tasks", rows[0].Makespan.Duration(), "ran, job 0 task 6</title>")
	if n := strings.Count(page, ": ran, job"); n != 14 {
		t.Errorf("%d bars, want 14", n)
	}
	if strings.Contains(page, "sample") || strings.Contains(page, "merged") {
		t.Error("the page claims to leave something out")
	}
	hash := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<style>(.*)</style>`).FindStringSubmatch(page)[1]))
	if !strings.Contains(html.UnescapeString(page), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])) {
		t.Error("the security policy does not allow the page's own style")
	}
}

func TestNamesStayText(t *testing.T) {
	const name = `"></title><q>`
	rows := pool{machines: 1, slots: 1, tasks: 1, widest: 1, length: 1}.rows(t, 1, []string{name}, []string{name, "stuck"})
	rows[0].First.Trace.Machines[0].Name, rows[1].Error = name, name
	if page := write(t, name, rows, "&lt;q&gt;"); strings.Contains(page, "<q>") {
		t.Error("a name became markup")
	}
}

func TestLargeTracesAreReducedAndSaySo(t *testing.T) {
	one := []string{"a"}
	wide := pool{machines: 1, slots: 100, tasks: 5000, widest: 64, length: 3000}.rows(t, 1, noCase, one)
	wide[0].First.Trace.Cut = 1234
	many := pool{machines: 2000, slots: 16, tasks: 4000, widest: 4, length: 600, rough: true}.rows(t, 1, noCase, one)
	for _, page := range []string{
		write(t, "Wide", wide, "they are merged", "averaged over", "1,234 bars", "trace stops here"),
		write(t, "Many", many, "16 of the 2,000 machines", "128 of the 256 slots"),
	} {
		if len(page) > chartBudget {
			t.Errorf("the page takes %d bytes", len(page))
		}
	}
}

func TestManyRowsMakeASmallPage(t *testing.T) {
	row := pool{machines: 4, slots: 1, tasks: 700, widest: 1, length: 60, rough: true}.rows(t, 1, noCase, []string{"a"})[0]
	rows := make([]compare.Row, maxTimelines+2)
	for i := range rows {
		rows[i] = row
	}
	if page := write(t, "Rows", rows, "The last 2 rows have no timeline"); len(page) > pageBudget {
		t.Errorf("the page takes %d bytes", len(page))
	}
}

func TestNextToNothing(t *testing.T) {
	instant := &sim.Trace{Machines: []sim.Lane{{Name: "m", Slots: 1}}, Bars: []sim.Bar{{CPUs: 1}}, Usage: make([]sim.Usage, usageSteps+1)}
	write(t, "", nil)
	write(t, "", []compare.Row{{}, {First: &sim.Result{}}, {First: &sim.Result{Trace: &sim.Trace{}}}, {First: &sim.Result{Trace: instant}}})
}

func TestAxesAreSharedWithinACase(t *testing.T) {
	trace := &sim.Trace{Machines: []sim.Lane{{Slots: 1}}}
	row := func(c string, makespan float64) compare.Row {
		return compare.Row{Case: c, First: &sim.Result{Makespan: makespan, Trace: trace}}
	}
	rows := []compare.Row{row("x", 10), row("y", 5), row("x", 40)}
	var p page
	p.addTable(rows)
	p.addTimelines(rows)
	for i, want := range []percent{25, 100, 100} {
		if got := p.Timelines[i].End; got != want {
			t.Errorf("row %d ends at %v, want %v", i, got, want)
		}
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	if err := Write(w, "", "", nil); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
