package skeleton

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

// scratch lasts for all the tests. It is their SHEAF_HOME, so none finds the user's login.
var scratch string

// printed has the notices, and what functions print on workers.
var printed struct{ stdout, stderr transcript }

func TestMain(m *testing.M) {
	Serve()
	var err error
	if scratch, err = os.MkdirTemp("", "skeleton-test-"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := errors.Join(os.Setenv("SHEAF_HOME", scratch), os.Unsetenv(localVariable)); err != nil {
		panic(err)
	}
	stdout, stderr = &printed.stdout, &printed.stderr
	m.Run()
}

type transcript struct {
	sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.Lock()
	defer s.Unlock()
	return s.text.String()
}

func (s *transcript) reset() {
	s.Lock()
	defer s.Unlock()
	s.text.Reset()
}

// run is Run for a program that reports to the test.
func run(t testing.TB, program func(context.Context), options ...RunOption) {
	t.Helper()
	printed.stdout.reset()
	printed.stderr.reset()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	must(t, Run(ctx, func(ctx context.Context) error {
		program(ctx)
		return nil
	}, options...))
}

// obey lets a test steer a call, wherever it runs. It connects to the test's booth, and does
// as it is told there.
func obey(ctx context.Context, address string) (string, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	order, err := io.ReadAll(conn)
	switch string(order) {
	case "fail":
		return "", errors.New("told to fail")
	case "crash":
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(3) //nolint:gocritic // a crash runs nothing deferred
	}
	return string(order), err
}

var (
	steered   = Define("steered", obey, NoCopies())
	bystander = Define("bystander", obey, NoCopies())
	retried   = Define("retried", obey, NoCopies(), Retries(2))
	limited   = Define("limited", obey, TimeLimit(100*time.Millisecond))
	double    = Define("double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })
)

// booth is where calls of obey report.
type booth struct {
	t        testing.TB
	listener *net.TCPListener
	address  string
}

func newBooth(t testing.TB) *booth {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	must(t, listener.SetDeadline(time.Now().Add(2*time.Minute)))
	return &booth{t, listener, listener.Addr().String()}
}

// visitor is a call that has begun.
type visitor struct {
	t    testing.TB
	conn net.Conn
}

func (b *booth) next() visitor {
	b.t.Helper()
	conn, err := b.listener.Accept()
	must(b.t, err)
	b.t.Cleanup(func() { _ = conn.Close() })
	return visitor{b.t, conn}
}

func (v visitor) tell(order string) {
	v.t.Helper()
	_, err := io.WriteString(v.conn, order)
	must(v.t, errors.Join(err, v.conn.Close()))
}

// leaves waits for the call to be stopped.
func (v visitor) leaves() {
	v.t.Helper()
	must(v.t, v.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := io.ReadAll(v.conn)
	must(v.t, err)
}

// begin makes a call in the background, and returns a function that waits for it.
func begin[In, Out any](ctx context.Context, f Func[In, Out], in In) func() (Out, error) {
	var out Out
	var err error
	var call sync.WaitGroup
	call.Go(func() { out, err = f(ctx, in) })
	return func() (Out, error) {
		call.Wait()
		return out, err
	}
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func add(a, b int) int { return a + b }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.300s, want %.300s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func contains(t testing.TB, text any, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(text), phrase) {
			t.Errorf("%q is missing from: %v", phrase, text)
		}
	}
}

func asError(t testing.TB, err error) *Error {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	return e
}
