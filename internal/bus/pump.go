package bus

import (
	"io"
	"sync"
)

// A connection nearly always waits, and a server has thousands. So it waits with a small
// buffer, and borrows a large one only while there is more to copy than that holds.
const (
	smallBuffer = 1536
	largeBuffer = 32 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}

// Pump copies one direction of a worker's connection, until either side fails.
func Pump(to io.Writer, from io.Reader) {
	small := make([]byte, smallBuffer)
	for {
		full, err := copyOnce(to, from, small)
		if full && err == nil {
			err = copyBurst(to, from)
		}
		if err != nil {
			return
		}
	}
}

// copyBurst copies until a read gives little, which is how a long message usually ends. If it does
// not, the next heartbeat frees the buffer.
func copyBurst(to io.Writer, from io.Reader) error {
	large := largeBuffers.Get().(*[largeBuffer]byte)
	defer largeBuffers.Put(large)
	for {
		if more, err := copyOnce(to, from, large[:]); !more || err != nil {
			return err
		}
	}
}

// copyOnce reports whether what it copied would have filled a small buffer.
func copyOnce(to io.Writer, from io.Reader, buffer []byte) (full bool, err error) {
	n, err := from.Read(buffer)
	if n > 0 {
		if _, err := to.Write(buffer[:n]); err != nil {
			return false, err
		}
	}
	return n >= smallBuffer, err
}
