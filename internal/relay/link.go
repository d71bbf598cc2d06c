// Package relay carries a command's streams between two machines that can only dial out. Both
// connect to the server, which splices their connections and keeps no state of its own.
//
// A [Link] outlives those connections. Each side keeps what it has written until the other has
// read it, and sends that again over the next connection. The same rule bounds memory, and holds
// a writer back to the pace of its reader.
package relay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// window is how much of one lane may be written and not yet read.
	window   = 1 << 20
	maxFrame = 32 << 10

	// Time is counted in ticks, so that a process that was suspended does not blame its peer.
	tick      = 250 * time.Millisecond
	heartbeat = 2 * time.Second
	// silence is how long a connection may carry nothing before it is given up for another.
	silence = 10 * time.Second
	// farewell is how long Close waits for the other side to hear of it.
	farewell = 2 * time.Second
)

// The ways in which a link ends.
var (
	ErrClosed   = errors.New("the session was closed")
	ErrGone     = errors.New("the other side did not come back")
	errProtocol = errors.New("the other side broke the relay's protocol")
)

// The lanes of a link. One that is full does not hold up the others.
const (
	controlLane = iota
	mainLane
	errorLane
	lanes
)

// header starts a frame. Size bytes of a lane follow, from Offset on.
type header struct {
	Lane     uint8
	End, Bye bool
	Size     uint16
	Offset   uint64
	// Taken is how much the sender has read of each lane.
	Taken [lanes]uint64
}

// Link is one side of a session. It is safe for concurrent use.
type Link struct {
	lanes [lanes]Lane
	done  chan struct{}
	news  chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	conn    io.ReadWriteCloser // nil between connections
	// heard is set once conn has carried a frame.
	heard, beatDue, closing bool
	quiet, away             time.Duration
	err                     error
}

// newLink returns a link that ends when it has had no connection for its patience, if that is set.
func newLink(patience time.Duration) *Link {
	l := &Link{done: make(chan struct{}), news: make(chan struct{}, 1)}
	l.changed.L = &l.mu
	for i := range l.lanes {
		l.lanes[i].link = l
	}
	go l.keepTime(patience)
	return l
}

// Done is closed when the link has ended. What had arrived by then can still be read.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err is why the link has ended, or nil.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Connected reports whether the other side is being heard.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard
}

// News signals that Connected may have changed.
func (l *Link) News() <-chan struct{} { return l.news }

// Close ends the link, and tells the other side if that can be reached.
func (l *Link) Close() {
	l.mu.Lock()
	connected := l.heard
	l.closing = true
	l.changed.Broadcast()
	if l.mu.Unlock(); connected {
		select {
		case <-l.done:
		case <-time.After(farewell):
		}
	}
	l.end(ErrClosed)
}

// dropUnread frees the rest of a link that has ended, and that nobody will read.
func (l *Link) dropUnread() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.lanes {
		l.lanes[i].in = bytes.Buffer{}
	}
}

func (l *Link) end(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
		l.use(nil)
		for i := range l.lanes {
			l.lanes[i].release()
		}
		close(l.done)
	}
}

// use replaces the connection. The caller holds mu.
func (l *Link) use(conn io.ReadWriteCloser) {
	if old := l.conn; old != nil {
		go old.Close() // TLS may wait for a write
	}
	l.conn, l.beatDue, l.quiet = conn, true, 0
	for i := range l.lanes {
		l.lanes[i].rewind()
	}
	l.setHeard(false)
	l.changed.Broadcast()
}

func (l *Link) setHeard(heard bool) {
	if heard != l.heard {
		l.heard = heard
		select {
		case l.news <- struct{}{}:
		default:
		}
	}
}

func (l *Link) keepTime(patience time.Duration) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for age := tick; ; age += tick {
		select {
		case <-l.done:
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		if l.quiet += tick; l.conn != nil && l.quiet >= silence {
			l.use(nil)
		} else if age%heartbeat == 0 {
			l.beatDue = true
			l.changed.Broadcast()
		}
		if l.away += tick; l.heard {
			l.away = 0
		}
		gone := patience > 0 && l.away > patience
		if l.mu.Unlock(); gone {
			l.end(ErrGone)
		}
	}
}

// carry uses a connection until it breaks or is replaced, and closes it.
func (l *Link) carry(conn io.ReadWriteCloser) {
	l.mu.Lock()
	if l.err != nil {
		l.mu.Unlock()
		dismiss(conn)
		return
	}
	l.use(conn)
	l.mu.Unlock()
	go l.send(conn)
	err := l.receive(conn)
	l.mu.Lock()
	if l.conn == conn {
		l.use(nil)
	}
	closing := l.closing
	if l.mu.Unlock(); closing {
		l.end(ErrClosed)
	} else if errors.Is(err, ErrClosed) || errors.Is(err, errProtocol) {
		l.end(err)
	}
}

// dismiss tells the other side that its session is over. Closing first could lose that.
func dismiss(conn io.ReadWriteCloser) {
	defer conn.Close()
	defer time.AfterFunc(farewell, func() { _ = conn.Close() }).Stop()
	go func() { _ = binary.Write(conn, binary.BigEndian, header{Bye: true}) }()
	_, _ = io.Copy(io.Discard, conn)
}

func (l *Link) send(conn io.ReadWriteCloser) {
	var frame []byte
	for turn := 0; ; turn++ {
		l.mu.Lock()
		var h header
		var data []byte
		for due := false; !due; {
			if l.conn != conn {
				l.mu.Unlock()
				return
			}
			if h, data, due = l.next(turn); !due {
				l.changed.Wait()
			}
		}
		frame, _ = binary.Append(frame[:0], binary.BigEndian, h)
		frame = append(frame, data...)
		l.mu.Unlock()
		if _, err := conn.Write(frame); err != nil || h.Bye {
			return // receive meets the connection's end
		}
	}
}

// next makes the frame that is due, if any. The lanes take turns. The caller holds mu.
func (l *Link) next(turn int) (h header, data []byte, due bool) {
	due, l.beatDue = l.beatDue || l.closing, false
	for i := range l.lanes {
		h.Taken[i], due = l.lanes[i].taken, due || l.lanes[i].owesWord()
	}
	for i := 0; i < lanes && len(data) == 0 && !h.End; i++ {
		h.Lane = uint8((turn + i) % lanes)
		h.Offset, data, h.End = l.lanes[h.Lane].unsent()
	}
	carries := len(data) > 0 || h.End
	if !carries && !due {
		return h, nil, false
	}
	for i := range l.lanes {
		l.lanes[i].told = h.Taken[i]
	}
	h.Size, h.Bye = uint16(len(data)), l.closing && !carries
	return h, data, true
}

func (l *Link) receive(conn io.ReadWriteCloser) error {
	in, buffer := bufio.NewReader(conn), make([]byte, maxFrame)
	for {
		var h header
		if err := binary.Read(in, binary.BigEndian, &h); err != nil {
			return err
		} else if h.Bye {
			return ErrClosed
		} else if h.Lane >= lanes || h.Size > maxFrame {
			return errProtocol
		}
		if _, err := io.ReadFull(in, buffer[:h.Size]); err != nil {
			return err
		}
		if err := l.take(conn, &h, buffer[:h.Size]); err != nil {
			return err
		}
	}
}

func (l *Link) take(from io.ReadWriteCloser, h *header, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != from {
		return io.EOF
	}
	defer l.changed.Broadcast()
	l.quiet = 0
	l.setHeard(true)
	for i := range l.lanes {
		if !l.lanes[i].acknowledge(h.Taken[i]) {
			return errProtocol
		}
	}
	if !l.lanes[h.Lane].arrive(h.Offset, data, h.End) {
		return errProtocol
	}
	return nil
}
