package relay

import (
	"bytes"
	"io"
)

// Lane is a stream of bytes in each direction. Its link's mu guards it.
type Lane struct {
	link *Link

	// out is what the other side has yet to read. It starts at the offset base, and the present
	// connection has carried it up to sent.
	out            bytes.Buffer
	base, sent     uint64
	ended, endSent bool

	// in has arrived, and starts at the offset taken. The other side knows of told.
	in          bytes.Buffer
	taken, told uint64
	inEnded     bool
}

// Read gives [io.EOF] after the other side's CloseWrite, and otherwise the link's error once
// that has ended.
func (n *Lane) Read(p []byte) (int, error) {
	l := n.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for n.in.Len() == 0 {
		if n.inEnded {
			return 0, io.EOF
		} else if l.err != nil {
			return 0, l.err
		}
		l.changed.Wait()
	}
	count, _ := n.in.Read(p)
	if n.taken += uint64(count); n.owesWord() {
		l.changed.Broadcast()
	}
	return count, nil
}

// Write waits while the other side is a whole window behind.
func (n *Lane) Write(p []byte) (written int, err error) {
	l := n.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for written < len(p) {
		if l.err != nil {
			return written, l.err
		} else if n.out.Len() == window {
			l.changed.Wait()
			continue
		}
		count := min(len(p)-written, window-n.out.Len())
		n.out.Write(p[written : written+count])
		written += count
		l.changed.Broadcast()
	}
	return written, nil
}

// CloseWrite ends what the other side reads. Nothing may be written after it.
func (n *Lane) CloseWrite() {
	n.link.mu.Lock()
	defer n.link.mu.Unlock()
	n.ended = true
	n.link.changed.Broadcast()
}

// owesWord reports whether so much has been read that the writer should hear of it without delay.
func (n *Lane) owesWord() bool { return n.taken-n.told >= window/8 }

// release frees what a link that has ended no longer needs.
func (n *Lane) release() {
	if n.out = (bytes.Buffer{}); n.in.Len() == 0 {
		n.in = bytes.Buffer{}
	}
}

// rewind prepares for a new connection, since the last may have lost anything.
func (n *Lane) rewind() { n.sent, n.endSent = n.base, false }

// unsent returns what the next frame should carry, and counts that as sent.
func (n *Lane) unsent() (offset uint64, data []byte, end bool) {
	offset, data = n.sent, n.out.Bytes()[n.sent-n.base:]
	end = n.ended && !n.endSent && len(data) <= maxFrame
	data = data[:min(len(data), maxFrame)]
	n.sent, n.endSent = n.sent+uint64(len(data)), n.endSent || end
	return offset, data, end
}

// acknowledge forgets what the other side has read, and reports whether it can have.
func (n *Lane) acknowledge(taken uint64) bool {
	if taken < n.base || taken > n.base+uint64(n.out.Len()) {
		return false
	}
	n.out.Next(int(taken - n.base))
	n.base, n.sent = taken, max(n.sent, taken)
	return true
}

// arrive keeps what is new in a frame, and reports whether that follows on and is within the window.
func (n *Lane) arrive(offset uint64, data []byte, end bool) bool {
	have := n.taken + uint64(n.in.Len())
	if offset > have {
		return false
	}
	n.in.Write(data[min(have-offset, uint64(len(data))):])
	n.inEnded = n.inEnded || end
	return n.in.Len() <= window
}
