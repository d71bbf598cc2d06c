//go:build unix

package proc

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// take delivers what one read finds. It does not wait.
func (o *outlet) take(fd uintptr) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := syscall.Read(int(fd), o.buffer)
	if n > 0 {
		o.deliver(o.buffer[:n])
	}
	return n, err
}

// relay delivers output until the pipe is closed, or it is interrupted.
func (o *outlet) relay() {
	raw, err := o.pipe.SyscallConn()
	for n := 1; err == nil && n > 0; {
		err = raw.Read(func(fd uintptr) bool {
			var readErr error
			n, readErr = o.take(fd)
			return !errors.Is(readErr, syscall.EAGAIN)
		})
	}
	if err != nil {
		o.flush()
	}
}

// flush delivers what the pipe holds now, which is at most a megabyte.
func (o *outlet) flush() {
	if raw, err := o.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails once the pipe is closed
			for left, n := 1<<20, 1; left > 0 && n > 0; left -= n {
				n, _ = o.take(fd)
			}
		})
	}
}

// interrupt makes relay stop at what the pipe already holds. A process outside the
// tree, such as an ssh master that was handed the pipe, may never close it.
func (o *outlet) interrupt() { _ = o.pipe.SetReadDeadline(time.Unix(0, 1)) }

// polledStdin is read without a thread that blocks in the system. The runtime would watch that
// thread and hand its work to another, at a tenth of all that a short task costs.
func polledStdin() *os.File {
	_ = syscall.SetNonblock(0, true) // or else it blocks after all
	return os.NewFile(0, "stdin")
}
