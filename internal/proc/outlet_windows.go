package proc

import (
	"os"
	"time"
)

func polledStdin() *os.File { return os.Stdin }

func (o *outlet) relay() {
	for {
		n, err := o.pipe.Read(o.buffer)
		if err != nil {
			return
		}
		o.mu.Lock()
		o.deliver(o.buffer[:n])
		o.mu.Unlock()
	}
}

// flush only gives relay a moment, since a pipe here cannot be read without waiting.
func (*outlet) flush() { time.Sleep(10 * time.Millisecond) }

// interrupt is not needed: no process outside the job holds the pipe.
func (*outlet) interrupt() {}
