package bus

import (
	"bytes"
	"crypto/rand"
	"io"
	"slices"
	"testing"
)

// writes notes the length of each.
type writes struct {
	bytes.Buffer
	lengths []int
}

func (w *writes) Write(p []byte) (int, error) {
	w.lengths = append(w.lengths, len(p))
	return w.Buffer.Write(p)
}

func TestPumpTakesALargeBufferOnlyForLongMessages(t *testing.T) {
	var all []byte
	var messages []io.Reader
	for _, size := range []int{10, smallBuffer + 2*largeBuffer + 20, smallBuffer + 30, smallBuffer, 40, 50} {
		message := make([]byte, size)
		rand.Read(message)
		all, messages = append(all, message...), append(messages, bytes.NewReader(message))
	}
	var to writes
	Pump(&to, io.MultiReader(messages...))
	want := []int{10, smallBuffer, largeBuffer, largeBuffer, 20, smallBuffer, 30, smallBuffer, 40, 50}
	if !bytes.Equal(to.Bytes(), all) || !slices.Equal(to.lengths, want) {
		t.Errorf("wrote %v, want %v, with the same bytes", to.lengths, want)
	}
}

func TestPumpEndsWhenItCannotWrite(t *testing.T) {
	reader, writer := io.Pipe()
	_ = reader.Close()
	from := bytes.NewReader(make([]byte, 3*smallBuffer))
	if Pump(writer, from); from.Len() != 2*smallBuffer {
		t.Errorf("%d bytes are left", from.Len())
	}
}
