package history

import (
	"bytes"
	"testing"

	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/fuzztest"
)

// FuzzSegment reads what a segment holds once it is expanded, with a count that may be wrong.
func FuzzSegment(f *testing.F) {
	records := attempts(2, 2, 5)
	sound := bytes.Join([][]byte{codec.Marshal(segmentVersion), codec.Marshal(records[0]), codec.Marshal(records[1])}, nil)
	f.Add(sound, 2)
	f.Add(sound, 1<<30)
	f.Add(sound, -1)
	f.Fuzz(func(t *testing.T, data []byte, count int) {
		records, ok := fuzztest.Parse(t, data, func(data []byte) ([]core.Record, error) {
			return decodeSegment(bytes.NewReader(data), Segment{Count: count})
		})
		if ok && (len(records) != count || count == 0) {
			t.Fatalf("it has %d records, and should have %d", len(records), count)
		}
		for i := 0; ok && i < count; i++ {
			var again core.Record
			if err := codec.Unmarshal(rowOf(&records[i]).record, &again); err != nil || again.Seq != records[i].Seq || again.Task != records[i].Task {
				t.Fatalf("%+v is indexed as %+v, %v", records[i], again, err)
			}
		}
	})
}
