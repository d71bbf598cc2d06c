package squeeze

import (
	"bytes"
	"io"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/spec"
)

func FuzzSegment(f *testing.F) {
	f.Add(Pack(bytes.Repeat([]byte("segment "), 1000), nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if unpacked, ok := fuzztest.Parse(t, data, func(data []byte) ([]byte, error) { return Unpack(data, nil) }); ok && len(unpacked) > 2*spec.MaxSegment {
			t.Fatalf("it unpacks to %d bytes", len(unpacked))
		}
		long := bytes.Repeat(data, leastSize/max(len(data), 1)+1)
		packed := Pack(long, nil)
		if packed == nil {
			return
		}
		stream, release := NewReader(bytes.NewReader(packed))
		defer release()
		streamed, streamErr := io.ReadAll(stream)
		if whole, err := Unpack(packed, nil); err != nil || streamErr != nil || !bytes.Equal(whole, long) || !bytes.Equal(streamed, long) {
			t.Fatalf("it is not unpacked as it was: %v, %v", err, streamErr)
		}
	})
}
