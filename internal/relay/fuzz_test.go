package relay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"

	"sheaf/internal/fuzztest"
)

// recording is a connection that plays some bytes.
type recording struct {
	io.Reader
	io.Writer
}

func (*recording) Close() error { return nil }

func frame(h header, data string) []byte {
	h.Size = uint16(len(data))
	encoded, _ := binary.Append(nil, binary.BigEndian, h)
	return append(encoded, data...)
}

// FuzzFrames plays frames twice, as after a break. The second time must add nothing to any lane.
func FuzzFrames(f *testing.F) {
	f.Add(append(frame(header{Lane: mainLane}, "hello"), frame(header{Lane: mainLane, Offset: 3, End: true, Taken: [lanes]uint64{2}}, "lo!")...))
	f.Add(frame(header{Bye: true}, ""))
	f.Fuzz(func(t *testing.T, frames []byte) {
		l := newLink(0)
		defer l.end(ErrClosed)
		l.Tell(Control{Signal: "SIGINT"})
		play := func() (arrived int, err error) {
			conn := &recording{bytes.NewReader(frames), io.Discard}
			l.mu.Lock()
			l.use(conn)
			l.mu.Unlock()
			err = l.receive(conn)
			l.mu.Lock()
			defer l.mu.Unlock()
			l.next(0)
			for i := range l.lanes {
				arrived += l.lanes[i].in.Len()
			}
			return arrived, err
		}
		first, err := play()
		if !fuzztest.Refused(t, string(frames), err) || first > len(frames) {
			t.Fatalf("%d bytes have arrived: %v", first, err)
		}
		if second, _ := play(); second != first && !errors.Is(err, errProtocol) {
			t.Fatalf("%d bytes have arrived, and then %d", first, second)
		}
	})
}
