//go:build linux

// Bench measures Sheaf beside the other tools that are installed, and prints the table of
// docs/performance.md. Run it as root from the project's root: go run ./bench
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// insideVariable has the scratch directory, once the program is in its own namespaces.
const insideVariable = "SHEAF_BENCH_DIR"

type options struct {
	tools, cases, chart string
	rounds              int
	length              time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.tools, "tools", "", "which to measure, with commas between (default: all that are installed)")
	flag.StringVar(&o.cases, "cases", "", "what to measure, with commas between (default: all)")
	flag.StringVar(&o.chart, "chart", "", "also draw the results in this SVG `file`")
	flag.IntVar(&o.rounds, "rounds", 3, "how often to repeat the cases that are noisy")
	flag.DurationVar(&o.length, "length", 3*time.Second, "how long a batch must last to count for a rate")
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch dir := os.Getenv(insideVariable); {
	case flag.NArg() > 0 || o.rounds < 1:
		err = errors.New("there are no arguments, and there is at least one round: see -help")
	case dir == "":
		err = isolate(ctx)
	default:
		err = compare(ctx, dir, o)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// isolate builds Sheaf, and runs this program again where nothing that it starts can outlive it
// or reach a network.
func isolate(ctx context.Context) error {
	if os.Geteuid() != 0 {
		return errors.New("the machines are namespaces, and making them takes root")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sheaf-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bin := filepath.Join(dir, "bin")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", bin+"/", "sheaf/cmd/sheaf").CombinedOutput(); err != nil {
		return fmt.Errorf("building Sheaf, from the project's root: %w\n%s", err, out)
	}
	inside := exec.CommandContext(ctx, "unshare", slices.Concat(ownProcesses, []string{"--net", "--uts", self}, os.Args[1:])...)
	// Every tool gets the same small environment, since each copies it for every task.
	inside.Env = []string{insideVariable + "=" + dir, "HOME=" + dir, "LC_ALL=C", "SHELL=/bin/sh", "PATH=" + bin + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	return inside.Run()
}

func compare(ctx context.Context, dir string, o options) error {
	chosenTools, toolsErr := choose(tools, o.tools, func(t tool) string { return t.name })
	chosenCases, casesErr := choose(cases, o.cases, func(c benchCase) string { return c.name })
	if err := errors.Join(toolsErr, casesErr, makeNetwork(ctx, dir)); err != nil {
		return err
	}
	r := results{cases: chosenCases, cells: map[[2]string]cell{}}
	for _, t := range chosenTools {
		if version, err := t.version(ctx, dir); err == nil {
			r.rows = append(r.rows, row{t, version})
		} else if o.tools != "" {
			return fmt.Errorf("%s is not installed: %w", t.title, err)
		} else {
			log.Printf("%s is not installed", t.title)
		}
	}
	// The tools take turns, so that a slow spell of the machine falls on all of them.
	var failures []error
	for _, c := range r.cases {
		for round := range o.rounds {
			for _, row := range r.rows {
				if round > 0 && !c.noisy || c.loses && row.local {
					continue
				}
				value, err := c.try(ctx, dir, row.tool, o.length)
				if ctx.Err() != nil {
					return ctx.Err()
				} else if err != nil {
					failures = append(failures, fmt.Errorf("%s, %s: %w", row.title, c.name, err))
				}
				r.add(row.name, c.name, value, err)
				log.Printf("%s, %s: %s", c.name, row.title, r.text(row, c))
			}
		}
	}
	fmt.Print(r.table())
	if o.chart != "" {
		failures = append(failures, r.draw(o.chart))
	}
	return errors.Join(failures...)
}

// choose picks from all by a list of names. An empty list picks all.
func choose[T any](all []T, list string, nameOf func(T) string) ([]T, error) {
	if list == "" {
		return all, nil
	}
	var names []string
	for _, t := range all {
		names = append(names, nameOf(t))
	}
	var chosen []T
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("%q is none of %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
