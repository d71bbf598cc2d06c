package labcmd

import (
	"strings"
	"testing"
	"time"

	"sheaf/internal/cli/kit"
	"sheaf/internal/cli/kit/kittest"
	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/realjob"
	"sheaf/internal/lab/scenario"
)

func comparison(t *testing.T, cases int, wide bool, room int, entries ...compare.Entry) string {
	t.Helper()
	var rows []compare.Row
	for i, e := range entries {
		n := float64(i + 1)
		rows = append(rows, compare.Row{
			Case: e.Case, Policy: e.Policy, Seeds: 1, Makespan: compare.Estimate{Mean: 400 * n}, Relative: compare.Estimate{Mean: n},
		})
	}
	return kittest.Printed(t, func(k *kit.App) {
		(&app{k}).printComparison(&scenario.Study{Cases: make([]*scenario.Case, cases)}, rows, wide, room)
	})
}

func TestComparisonDropsFiguresToFit(t *testing.T) {
	at := func(wide bool, room int) string {
		return comparison(t, 1, wide, room, compare.Entry{Policy: "auto"}, compare.Entry{Policy: "fcfs"})
	}
	const whole = `POLICY  MAKESPAN  VS BEST  UTILISATION  WASTE  MEAN WAIT
auto    6m40s     1        0%           0s     0s
fcfs    13m20s    2        0%           0s     0s
`
	width := strings.IndexByte(whole, '\n')
	kittest.Same(t, at(false, 0), whole)
	kittest.Same(t, at(false, width), whole)
	if text := at(false, width-1); !strings.Contains(text, "WASTE\n") || !strings.Contains(text, "No room for mean wait;") {
		t.Errorf("one column short:\n%s", text)
	}
	kittest.Same(t, at(false, 10), `POLICY  MAKESPAN  VS BEST
auto    6m40s     1
fcfs    13m20s    2

No room for utilisation, waste, mean wait; --wide shows every figure.
`)
	if text := at(true, 10); !strings.Contains(text, "EFFICIENCY") || strings.Contains(text, "No room") {
		t.Errorf("with --wide:\n%s", text)
	}
}

func TestComparisonSaysWhenCasesAreRivals(t *testing.T) {
	const note = "VS BEST compares across the cases"
	entries := []compare.Entry{{Case: "small", Policy: "auto"}, {Case: "large", Policy: "auto"}, {Case: "large", Policy: "fcfs"}}
	if text := comparison(t, 2, false, 0, entries[:2]...); !strings.Contains(text, note) {
		t.Errorf("with one row a case:\n%s", text)
	}
	if text := comparison(t, 2, false, 0, entries...); strings.Contains(text, note) {
		t.Errorf("with rivals within a case:\n%s", text)
	}
}

func TestReplayCopiesOnlyWhatCouldBeCopied(t *testing.T) {
	for _, c := range []struct {
		copyable             bool
		flag, scenario, want string
	}{
		{false, "", "", "off"}, {true, "", "", ""}, {false, "on", "", "on"}, {false, "", "on", "on"}, {true, "off", "on", "off"},
	} {
		f := labFlags{real: &realjob.Job{Copyable: c.copyable}, replicate: c.flag, policies: (&app{&kit.App{}}).Policies()}
		got, err := f.trial(&scenario.Case{Replicate: c.scenario}, "auto")
		if err != nil || got.options.Replicate != c.want {
			t.Errorf("%+v: replicate is %q, with error %v", c, got.options.Replicate, err)
		}
	}
}

func TestRunsLine(t *testing.T) {
	const s = time.Second
	kittest.Same(t, runsLine(0, 1, 0, 2*s, 12, false), "simulating · 2s so far")
	kittest.Same(t, runsLine(0, 4, 0, 2*s, 12, false), "░░░░  0/4 runs · 2s so far")
	kittest.Same(t, runsLine(1, 4, 2*s, 3*s, 12, false), "█░░░  1/4 runs · 5s left")
	kittest.Same(t, runsLine(3, 4, 3*s, 9*s, 12, false), "███░  3/4 runs · 9s so far")
}

func TestMatrixTimesKeepTheirWholePart(t *testing.T) {
	for value, want := range map[float64]string{
		8460675.003: "8460675", 161805.434: "161805", 5441.428: "5441.4", 18.25: "18.25", 0: "0", 1e100: "1e+100", 1.234567e-9: "1.2346e-09",
	} {
		kittest.Same(t, matrixTime(value), want)
	}
}
