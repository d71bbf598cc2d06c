package history

import (
	"path/filepath"
	"slices"
	"testing"

	"sheaf/internal/wire"
)

func TestForgetRemovesAllOfOneJobAndNothingElse(t *testing.T) {
	x := opened(t, filepath.Join(t.TempDir(), "history.db"))
	records := attempts(2*deleteRows+10, 100, 1)
	for i := 5; i < len(records); i++ {
		records[i].Job = 2
	}
	records[0].Result.Outputs = wire.Log{Blob: "kept", Size: 1}
	records[5].Result.Outputs = wire.Log{Blob: "output", Size: 1}
	records[6].Result.Stderr = wire.Log{Blob: "log", Size: 1}
	x.Add(slices.Clone(records))
	want := func(jobs []int64, blobs ...string) {
		t.Helper()
		if got, err := x.Jobs(); err != nil || !slices.Equal(got, jobs) {
			t.Errorf("the jobs are %v (%v), want %v", got, err, jobs)
		}
		if got, err := x.Blobs(1, 2); err != nil || !slices.Equal(slices.Sorted(slices.Values(got)), blobs) {
			t.Errorf("the blobs are %v (%v), want %v", got, err, blobs)
		}
	}
	want([]int64{1, 2}, "kept", "log", "output")
	check(t, x.Forget(t.Context(), 2))
	want([]int64{1}, "kept")
	wantAll(t, x, records[:5])
}
