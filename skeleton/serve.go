package skeleton

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"

	"sheaf/internal/codec"
	"sheaf/internal/resident"
)

// maxSummary limits the line about a failure that the grid shows.
const maxSummary = 200

// details is the value of a call that failed.
type details struct {
	Message string `cbor:"1,keyasint"`
	Stack   string `cbor:"2,keyasint,omitempty"`
}

var serving sync.Mutex

// Serve serves calls and exits, if a worker started this process. Otherwise it returns at
// once. It is for the start of a main function that cannot begin with [Run], and of TestMain.
func Serve() {
	serving.Lock()
	socket := os.Getenv(resident.Variable)
	// The variable is not for the processes that functions start, nor for a Run within one.
	_ = os.Unsetenv(resident.Variable)
	serving.Unlock()
	if socket == "" {
		return
	}
	guard(func() error { return serve(socket) }, func(err error) {
		if err != nil {
			say("serving calls: %v", err)
			os.Exit(1)
		}
		os.Exit(0)
	})
}

func serve(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	in, out := codec.NewDecoder(conn), codec.NewEncoder(conn)
	if err := out.Encode(resident.Hello{Version: resident.Version}); err != nil {
		return err
	}
	for {
		var request resident.Request
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f := lookUp(request.Function)
		ctx := slotPlace(f.spec.CPUs).enter(context.Background())
		for _, argument := range request.Arguments {
			// Each reply goes at once, so that the worker knows which call a crash belongs to.
			if err := out.Encode(f.answer(ctx, argument)); err != nil {
				return err
			}
		}
	}
}

// lookUp finds a function, or makes one that explains its absence.
func lookUp(name string) *function {
	if f, ok := functions.Load(name); ok {
		return f.(*function)
	}
	f := &function{name: name, run: func(context.Context, []byte) ([]byte, error) {
		return nil, errors.New("the worker's copy of the program has no such function: call Define at package level, and build every binary from the same source")
	}}
	f.spec.CPUs = 1
	return f
}

func (f *function) answer(ctx context.Context, argument []byte) (reply resident.Reply) {
	guard(func() (err error) {
		reply.Value, err = f.run(ctx, argument)
		return err
	}, func(err error) {
		if err != nil {
			e := f.failure(err)
			line, _, _ := strings.Cut(strings.TrimSpace(e.Message), "\n")
			reply.Error = cmp.Or(strings.ToValidUTF8(line[:min(len(line), maxSummary)], ""), "failed")
			reply.Value = codec.Marshal(details{e.Message, e.Stack})
		}
	})
	return reply
}

func say(format string, args ...any) { fmt.Fprintf(os.Stderr, "sheaf: "+format+"\n", args...) }
