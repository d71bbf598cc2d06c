package results

import (
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
)

func TestSampleIsEvenAndKeepsItsTasks(t *testing.T) {
	half, whole := sampleTasks(roaring.Flip(roaring.New(), 0, 1<<19)), sampleTasks(roaring.Flip(roaring.New(), 0, 1<<20))
	if len(half) != maxSampled || len(whole) != maxSampled {
		t.Fatalf("the samples have %d and %d tasks", len(half), len(whole))
	}
	var byPlace [8]int
	for i, task := range whole {
		if byPlace[task%8]++; int(task)/(1<<20/maxSampled) != i || task < 1<<19 && !slices.Contains(half, task) {
			t.Fatalf("pick %d is task %d", i, task)
		}
	}
	if slices.Min(byPlace[:]) < maxSampled/10 {
		t.Errorf("a source of 8 values would be sampled %v times", byPlace)
	}
}
