package sim

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sheaf/internal/lab/model"
)

// pool has a machine of one slot for each speed.
func pool(speeds ...float64) (machines []model.Machine) {
	for i, speed := range speeds {
		machines = append(machines, model.Machine{Name: fmt.Sprint("m", i), Slots: 1, Speed: speed})
	}
	return machines
}

// bag is a job of independent tasks, whose lengths the scheduler knows.
func bag(work ...float64) model.Job { return model.Job{CPUs: 1, Work: work, Sizes: work} }

func worldOf(machines []model.Machine, jobs ...model.Job) *model.World {
	return &model.World{Machines: machines, Jobs: jobs}
}

// during takes the two ends of each span in turn.
func during(ends ...float64) model.Spans {
	var spans []model.Span
	for pair := range slices.Chunk(ends, 2) {
		spans = append(spans, model.Span{From: pair[0], To: pair[1]})
	}
	return model.Listed(spans)
}

// traced runs a world that must finish.
func traced(t *testing.T, world *model.World, policy string) *Result {
	t.Helper()
	result, err := Run(t.Context(), world, Options{Policy: policy, Trace: true})
	if err != nil {
		t.Fatalf("under %s: %v", policy, err)
	}
	return result
}

// bars picks those of some activities, in order of their ends.
func bars(r *Result, activities ...Activity) []Bar {
	return slices.DeleteFunc(slices.Clone(r.Trace.Bars), func(b Bar) bool { return !slices.Contains(activities, b.Activity) })
}

// near allows for the clock, which counts whole nanoseconds.
func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	within(t, what, got, want, 1e-6)
}

func within(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// dataFile is the path of one of the public data files, which are not part of the project.
func dataFile(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("SHEAF_DATA") == "" {
		t.Skip("SHEAF_DATA does not name the folder of public data")
	}
	return filepath.Join(os.Getenv("SHEAF_DATA"), name)
}
