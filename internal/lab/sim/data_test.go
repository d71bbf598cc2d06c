package sim

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sheaf/internal/lab/etc"
	"sheaf/internal/lab/model"
	"sheaf/internal/lab/scenario"
)

// loaded is the world that the command line would make of some flags.
func loaded(t *testing.T, flags scenario.Overrides) *model.World {
	t.Helper()
	study, err := scenario.Load("", flags)
	if err != nil {
		t.Fatal(err)
	}
	world, err := study.Cases[0].World(1)
	if err != nil {
		t.Fatal(err)
	}
	return world
}

// known reads a table of answers, by the first column and then by heading.
func known(t *testing.T, name string) map[string]map[string]float64 {
	t.Helper()
	data, err := os.ReadFile(dataFile(t, name))
	if err != nil {
		t.Fatal(err)
	}
	lines, rows := slices.Collect(strings.Lines(string(data))), map[string]map[string]float64{}
	for _, line := range lines[1:] {
		cells := strings.Fields(line)
		rows[cells[0]] = map[string]float64{}
		for i, heading := range strings.Fields(lines[0])[1:] {
			if rows[cells[0]][heading], err = strconv.ParseFloat(cells[i+1], 64); err != nil {
				t.Fatal(err)
			}
		}
	}
	return rows
}

// The speeds are Table 3 of Kiran et al.
func TestReplicaOnThePapersSpeeds(t *testing.T) {
	flags := scenario.Overrides{Tasks: 7, Length: "20", Speeds: dataFile(t, "replica/speeds.csv")}
	for policy, want := range map[string]Result{"fcfs": {Makespan: 33, TPCC: 314}, "replica": {Makespan: 18.25, TPCC: 170.5, Copies: 4}} {
		got := traced(t, loaded(t, flags), policy)
		near(t, "the makespan under "+policy, got.Makespan, want.Makespan)
		near(t, "the TPCC under "+policy, got.TPCC, want.TPCC)
		near(t, "the count of copies under "+policy, float64(got.Copies), float64(want.Copies))
	}
}

// The log is Lars Malinowsky's, and the figures are the pyss simulator's. They allow for ties
// broken otherwise.
func TestEASYOnTheKTHLog(t *testing.T) {
	t.Parallel()
	got := traced(t, loaded(t, scenario.Overrides{SWF: dataFile(t, "swf/KTH-SP2-easy-simulated.swf.gz"), Slots: []int{100}}), "easy")
	within(t, "the mean wait", got.MeanWait, 6836.9, 7)
	within(t, "the mean bounded slowdown", got.MeanBoundedSlowdown, 92.58, 0.2)
}

// The workflows are those of WfCommons.
func TestWorkflowsTakeTheirSumOrTheirCriticalPath(t *testing.T) {
	t.Parallel()
	for file, want := range known(t, "workflows/known.tsv") {
		for _, policy := range []string{"fcfs", "heft", "min-min"} {
			for slots, answer := range map[int]string{1: "sum_runtime", 400: "critical_path"} {
				got := traced(t, loaded(t, scenario.Overrides{Workflow: dataFile(t, "workflows/"+file), Slots: []int{slots}}), policy)
				within(t, file+" under "+policy+": the "+answer, got.Makespan, want[answer], 1e-3)
			}
		}
	}
}

// The matrices are those of Braun et al.
func TestLivePlannersGiveThePublishedMakespans(t *testing.T) {
	for instance, want := range known(t, "etc/known.tsv") {
		t.Run(instance, func(t *testing.T) {
			t.Parallel()
			file, err := os.Open(dataFile(t, "etc/"+instance))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			problem, err := etc.Read(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, policy := range []string{"uda", "met", "mct", "min-min", "max-min", "sufferage"} {
				assignment, err := Map(t.Context(), problem, Options{Policy: policy})
				if err != nil {
					t.Fatal(err)
				}
				within(t, "the makespan under "+policy, problem.Makespan(assignment), want[policy], 1e-3)
			}
		})
	}
}
