//go:build linux

package skeleton

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sheaf/client"
	"sheaf/internal/gridtest"
	"sheaf/internal/resident"
)

var built sync.Once

func startGrid(t testing.TB) *gridtest.Grid {
	t.Helper()
	built.Do(func() { gridtest.Build(t, scratch) })
	return gridtest.Start(t, scratch)
}

func untilSaid(t *testing.T, phrase string) {
	t.Helper()
	gridtest.Until(t, "a notice with "+phrase, func() bool { return strings.Contains(printed.stderr.String(), phrase) })
}

var (
	pid   = Define("pid", func(context.Context, int) (int, error) { return os.Getpid(), nil })
	picky = Define("picky", double, Require("cores >"))
	roomy = Define("roomy", double, Memory(256<<20))
	// fragile has a panic that nothing can recover, for a negative argument.
	fragile = Define("fragile", func(_ context.Context, n int) (int, error) {
		if n < 0 {
			go panic("on another goroutine")
			select {}
		}
		return n, nil
	})
	chat = Define("chat", func(_ context.Context, n int) (int, error) {
		fmt.Println("out", n)
		return fmt.Fprintln(os.Stderr, "err", n)
	})
)

func TestOneSlot(t *testing.T) {
	startGrid(t).StartWorker("solo", 1)
	t.Run("nesting", func(t *testing.T) { testNesting(t) })
	t.Run("one process serves many calls", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			pids, err := Farm(pid)(ctx, upTo(2000))
			must(t, err)
			last, err := pid(ctx, 0)
			must(t, err)
			equal(t, slices.Compact(pids), []int{last})
			equal(t, last == os.Getpid(), false)
		})
	})
	t.Run("output", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			_, err := Farm(chat)(ctx, upTo(200))
			must(t, err)
		})
		equal(t, strings.Count(printed.stdout.String(), "out "), 200)
		equal(t, strings.Count(printed.stderr.String(), "err "), 200)
	})
	t.Run("a crash", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			b := newBooth(t)
			wait := begin(ctx, steered, b.address)
			b.next().tell("crash")
			_, err := wait()
			contains(t, err, "steered on solo", "3", "last words")

			wait = begin(ctx, retried, b.address)
			b.next().tell("crash")
			b.next().tell("done")
			_, err = wait()
			must(t, err)
		})
	})
	t.Run("a crash in a batch fails only its own call", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			inputs := upTo(2000)
			inputs[1500] = -1
			errs := make([]error, len(inputs))
			must(t, forEach(ctx, len(inputs), func(ctx context.Context, i int) error {
				_, errs[i] = fragile(ctx, inputs[i])
				return nil
			}))
			contains(t, asError(t, errs[1500]).Stderr, "panic: on another goroutine")
			must(t, errors.Join(slices.Delete(errs, 1500, 1501)...))
		})
	})
	t.Run("the largest values", func(t *testing.T) {
		if os.Getenv("SHEAF_LONG") == "" {
			t.Skip("it moves 128 MiB, and SHEAF_LONG is not set")
		}
		run(t, func(ctx context.Context) {
			value := bytes.Repeat([]byte("12345678"), resident.MaxValue/8-2)
			got, err := echo(ctx, value)
			must(t, err)
			equal(t, bytes.Equal(got, value), true)
		})
	})
	t.Run("memory", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			_, err := roomy(ctx, 1)
			must(t, err)
		})
		c, err := client.Open("")
		must(t, err)
		defer c.Close()
		jobs, err := c.Jobs(t.Context(), client.JobsOptions{Ended: 1})
		must(t, err)
		equal(t, jobs[len(jobs)-1].Memory, 256<<20)
	})
	t.Run("mistakes", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			_, err := picky(ctx, 1)
			contains(t, err, "picky: ", "cores >")
			defer functions.Delete("late")
			_, err = Define("late", double)(ctx, 1)
			contains(t, err, "late on solo", "package level")
		})
		contains(t, Run(t.Context(), nil, Binary("linux", "arm", "missing")), "the binary for linux/arm", "missing")
		contains(t, Run(t.Context(), nil, Binary("..", "arm", os.Args[0])), "GOOS and GOARCH")
	})
	t.Run("an interrupt", func(t *testing.T) {
		run(t, func(ctx context.Context) {
			b := newBooth(t)
			wait := begin(ctx, steered, b.address)
			call := b.next()
			must(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
			_, err := wait()
			contains(t, err, "terminated")
			call.leaves()
		})
	})
	t.Run("another platform", testAnotherPlatform)
}

// testAnotherPlatform makes the worker foreign, by having the program claim a platform that it is not of.
func testAnotherPlatform(t *testing.T) {
	defer func(own platform) { ownPlatform = own }(ownPlatform)
	ownPlatform = platform{"windows", "arm64"}
	run(t, func(ctx context.Context) {
		begin(ctx, double, 1)
		untilSaid(t, "calls of double are waiting")
	})
	contains(t, &printed.stderr, "skipping solo", fmt.Sprintf(`skeleton.Binary("linux", %q, path)`, runtime.GOARCH))
	equal(t, strings.Count(printed.stderr.String(), "\n"), 2)

	run(t, func(ctx context.Context) {
		got, err := double(ctx, 21)
		must(t, err)
		equal(t, got, 42)
	}, Binary("linux", runtime.GOARCH, "/proc/self/exe"), Grid("local"))
	equal(t, printed.stderr.String(), "")
}

func TestGridCalls(t *testing.T) {
	startGrid(t).StartWorker("pair", 2)
	testCalls(t, "pair")
	t.Run("a farm cancelled in full flight leaves nothing behind", func(t *testing.T) {
		c, err := client.Open("")
		must(t, err)
		defer c.Close()
		run(t, func(ctx context.Context) {
			b := newBooth(t)
			short, cancel := context.WithCancel(ctx)
			wait := begin(short, Farm(steered), slices.Repeat([]string{b.address}, 3000))
			b.next()
			cancel()
			_, err := wait()
			equal(t, err, context.Canceled)
			gridtest.Until(t, "every job to end", func() bool {
				jobs, err := c.Jobs(ctx, client.JobsOptions{})
				return err == nil && len(jobs) == 0
			})
		})
	})
}

func TestAKilledWorkerLosesNoCall(t *testing.T) {
	g := startGrid(t)
	doomed := g.StartWorker("doomed", 1)
	run(t, func(ctx context.Context) {
		b := newBooth(t)
		wait := begin(ctx, steered, b.address)
		call := b.next()
		doomed.Kill()
		call.leaves()
		// Its return tells the server at once what a lease would tell it later.
		g.StartWorker("doomed", 1)
		b.next().tell("done")
		got, err := wait()
		must(t, err)
		equal(t, got, "done")
	})
}

func TestARunOutlastsTheServer(t *testing.T) {
	g := startGrid(t)
	g.StartWorker("steady", 2)
	run(t, func(ctx context.Context) {
		b := newBooth(t)
		running := begin(ctx, steered, b.address)
		call := b.next()
		_, err := double(ctx, 1)
		must(t, err)
		g.KillServer()

		err = Run(t.Context(), nil)
		equal(t, errors.Is(err, client.ErrUnreachable), true)
		contains(t, err, "SHEAF_LOCAL=0")

		call.tell("done")
		added, submitted := begin(ctx, Reduce(double, add), upTo(500)), begin(ctx, pid, 0)
		untilSaid(t, "calls are waiting for the server")
		g.StartServer()
		got, err := running()
		must(t, err)
		equal(t, got, "done")
		sum, err := added()
		must(t, err)
		equal(t, sum, 499*500)
		_, err = submitted()
		must(t, err)
	})
}
