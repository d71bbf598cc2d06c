package proc

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"

	"sheaf/internal/codec"
)

// shortCommand is how long a keeper watches only a command's pipes, and not yet its processes.
const shortCommand = 10 * time.Millisecond

// KeepIfAsked turns the process into a keeper, and never returns, if it was
// started as one. A program that uses a Pool calls it first of all.
func KeepIfAsked() {
	if os.Args[0] != keeperName {
		return
	}
	// A signal meant for the worker, as from pkill or systemd, must not end the
	// keeper before its task. Catching it, unlike ignoring it, is not inherited.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	becomeKeeper()
	k := &keeping{replies: codec.NewEncoder(os.Stdout)}
	runs := make(chan *run)
	go k.listen(runs)
	for r := range runs {
		exit := k.run(r)
		k.send(reply{Exit: &exit})
	}
	os.Exit(0)
}

// keeping is the inside of a keeper process.
type keeping struct {
	buffers [2][64 << 10]byte

	mu      sync.Mutex
	replies *cbor.Encoder
}

// listen reads requests. When they end the worker is gone, and so its task must go.
func (k *keeping) listen(runs chan<- *run) {
	defer close(runs)
	requests := codec.NewDecoder(polledStdin())
	var current *run
	for {
		var r request
		err := requests.Decode(&r)
		switch {
		case err == nil && r.Command != nil:
			current = &run{Command: *r.Command, id: r.ID, started: make(chan struct{})}
			runs <- current
		case err == nil && current != nil && r.Run == current.id:
			k.send(reply{ID: r.ID, Status: new(current.do(r.Op, r.Signal))})
		case err != nil:
			if current != nil {
				current.do(Stop, "")
			}
			return
		}
	}
}

// send drops what it cannot write: listen notices that the worker is gone.
func (k *keeping) send(r reply) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_ = k.replies.Encode(r)
}

// run captures output through pipes. Files would be cheaper, but a script that
// writes to /dev/stderr reopens its file and erases what was there.
func (k *keeping) run(r *run) Exit {
	defer r.clearScratch()
	var readers, writers [2]*os.File
	for i := range readers {
		var err error
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			close(r.started)
			return Exit{StartError: err.Error(), Code: 126}
		}
		defer readers[i].Close()
		r.outlets[i] = &outlet{pipe: readers[i], buffer: k.buffers[i][:], deliver: func(data []byte) { k.deliver(r, i, data) }}
	}
	t, failure := r.start(writers[0], writers[1])
	for _, w := range writers {
		_ = w.Close()
	}
	if failure != nil {
		return *failure
	}
	drained := relayBoth(r.outlets)
	// A short command's pipes close as it ends, so that the wait for it need not block: see polledStdin.
	select {
	case <-drained:
	case <-time.After(shortCommand):
	}
	exit := t.wait(func() { r.end(0, linger) })
	r.finish(&exit)
	for _, o := range r.outlets {
		o.interrupt()
	}
	<-drained
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.output > r.MaxOutput && exit.Cause != Asked {
		exit.Cause = OutputLimit
	}
	return exit
}

// outlet is the pipe that one stream of a command comes through.
type outlet struct {
	pipe *os.File
	// mu is held from a read until its bytes have been delivered.
	mu      sync.Mutex
	buffer  []byte
	deliver func([]byte)
}

// relayBoth returns a channel that is closed once both outlets have ended.
func relayBoth(outlets [2]*outlet) <-chan struct{} {
	drained := make(chan struct{})
	var stderr sync.WaitGroup
	stderr.Go(outlets[1].relay)
	go func() {
		outlets[0].relay()
		stderr.Wait()
		close(drained)
	}()
	return drained
}

// deliver sends output to the worker, up to the cap.
func (k *keeping) deliver(r *run, stream int, data []byte) {
	n := int64(len(data))
	r.mu.Lock()
	room := r.MaxOutput - r.output
	r.output += n
	r.mu.Unlock()
	if room > 0 {
		k.send(reply{Stream: stream, Data: data[:min(n, room)]})
	}
	if n > room {
		r.end(OutputLimit, 0)
	}
}
