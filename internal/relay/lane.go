package relay

import "io"

// Lane is a stream of bytes in each direction. Its link's mu guards it.
type Lane struct {
	link *Link

	// out is what the other side has yet to read. It starts at the offset base, and the present
	// connection has carried it up to sent.
	out            []byte
	base, sent     uint64
	ended, endSent bool

	// in has arrived, and starts at the offset taken. The other side knows of told.
	in          []byte
	taken, told uint64
	inEnded     bool
}

// Read gives [io.EOF] after the other side's CloseWrite, and otherwise the link's error once
// that has ended.
func (n *Lane) Read(p []byte) (int, error) {
	l := n.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(n.in) == 0 {
		if n.inEnded {
			return 0, io.EOF
		} else if l.err != nil {
			return 0, l.err
		}
		l.changed.Wait()
	}
	count := copy(p, n.in)
	if n.in, n.taken = n.in[count:], n.taken+uint64(count); len(n.in) == 0 {
		n.in = nil
	}
	l.changed.Broadcast()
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
		} else if len(n.out) == window {
			l.changed.Wait()
			continue
		}
		count := min(len(p)-written, window-len(n.out))
		n.out, written = append(n.out, p[written:written+count]...), written+count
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

// rewind prepares for a new connection, since the last may have lost anything.
func (n *Lane) rewind() { n.sent, n.endSent = n.base, false }

// unsent returns what the next frame should carry, and counts that as sent.
func (n *Lane) unsent() (offset uint64, data []byte, end bool) {
	offset, data = n.sent, n.out[n.sent-n.base:]
	end = n.ended && !n.endSent && len(data) <= maxFrame
	data = data[:min(len(data), maxFrame)]
	n.sent, n.endSent = n.sent+uint64(len(data)), n.endSent || end
	return offset, data, end
}

// acknowledge forgets what the other side has read, and reports whether it can have.
func (n *Lane) acknowledge(taken uint64) bool {
	if taken < n.base || taken > n.base+uint64(len(n.out)) {
		return false
	}
	n.out, n.base, n.sent = n.out[taken-n.base:], taken, max(n.sent, taken)
	return true
}

// arrive keeps what is new in a frame, and reports whether that follows on and is within the window.
func (n *Lane) arrive(offset uint64, data []byte, end bool) bool {
	have := n.taken + uint64(len(n.in))
	if offset > have {
		return false
	}
	n.in, n.inEnded = append(n.in, data[min(have-offset, uint64(len(data))):]...), n.inEnded || end
	return len(n.in) <= window
}
