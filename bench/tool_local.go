//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// localPool is a program that runs a command for each line of its input.
type localPool struct {
	*site
	program []string
}

// Neither passes the line on: given an argument, even true reads its locale.
func startXargs(s *site, _ bool) (pool, error) {
	return localPool{s, []string{"xargs", "-P", strconv.Itoa(poolSize), "--process-slot-var=XARGS_SLOT", "-I{}"}}, nil
}

func startParallel(s *site, _ bool) (pool, error) {
	return localPool{s, []string{"parallel", "--jobs", strconv.Itoa(poolSize), "-N0"}}, nil
}

func feed(cmd *exec.Cmd, tasks int) *exec.Cmd {
	cmd.Stdin = strings.NewReader(strings.Repeat("task\n", tasks))
	return cmd
}

func (p localPool) run(tasks int, command ...string) error {
	if out, err := feed(p.command(slices.Concat(p.program, command)...), tasks).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (p localPool) one(command ...string) error { return p.run(1, command...) }

func (p localPool) queue(tasks int, command ...string) error {
	p.scheduler = feed(p.on(head, slices.Concat(p.program, command)...), tasks)
	return p.launch(p.scheduler)
}
