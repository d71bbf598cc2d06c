//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

// pythonPool is a program that has its library loaded and connected. It reads lines of a verb,
// a number of tasks and a command. It answers each, and its own start, with "ok".
type pythonPool struct {
	requests io.Writer
	answers  *bufio.Scanner
}

func startDriver(s *site, driver *exec.Cmd) (*pythonPool, error) {
	requests, inErr := driver.StdinPipe()
	answers, outErr := driver.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &pythonPool{requests, bufio.NewScanner(answers)}, s.launch(driver)
}

// Dask and TaskVine take every task to be repeatable.
func startDask(s *site, _ bool) (pool, error) {
	const address = "tcp://" + head + ":8786"
	if err := s.launchScheduler("dask", "scheduler", "--host", address, "--no-dashboard"); err != nil {
		return nil, err
	} else if err := s.launchWorkers("dask", "worker", address, "--nthreads", strconv.Itoa(s.slots), "--no-nanny", "--no-dashboard", "--local-directory", s.dir); err != nil {
		return nil, err
	}
	p, err := startDriver(s, s.on(head, "python3", s.setup("dask_driver.py"), address, strconv.Itoa(s.nodes)))
	if err != nil {
		return nil, err
	}
	return p, p.await()
}

func startTaskVine(s *site, repeatable bool) (pool, error) {
	const port = "9123"
	s.env = []string{"CATALOG_HOST=127.0.0.1:9097"} // in place of its makers' own
	s.scheduler = s.on(head, "python3", s.setup("taskvine_driver.py"), port, strconv.Itoa(s.nodes), strconv.FormatBool(repeatable))
	p, err := startDriver(s, s.scheduler)
	if err != nil {
		return nil, err
	} else if err := p.await(); err != nil { // it listens
		return nil, err
	} else if err := s.launchWorkers("sh", "-c", fmt.Sprintf(`exec vine_worker --cores %d --workspace "$PWD/$(hostname)" %s %s`, s.slots, head, port)); err != nil {
		return nil, err
	}
	return p, p.await()
}

func (p *pythonPool) await() error {
	if !p.answers.Scan() || p.answers.Text() != "ok" {
		return fmt.Errorf("the driver answered %q", p.answers.Text())
	}
	return nil
}

func (p *pythonPool) ask(verb string, tasks int, command []string) error {
	if _, err := fmt.Fprintln(p.requests, verb, tasks, strings.Join(command, " ")); err != nil {
		return err
	}
	return p.await()
}

func (p *pythonPool) run(tasks int, command ...string) error   { return p.ask("run", tasks, command) }
func (p *pythonPool) one(command ...string) error              { return p.ask("run", 1, command) }
func (p *pythonPool) queue(tasks int, command ...string) error { return p.ask("queue", tasks, command) }
