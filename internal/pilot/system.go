package pilot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sheaf/internal/home"
	"sheaf/internal/pilot/fleet"
	"sheaf/internal/trust"
)

const (
	// jobPrefix comes before a pilot's name in its job's.
	jobPrefix = "sheaf-"
	// programPatience is how long one of a batch system's programs may take.
	programPatience = 2 * time.Minute
	// A program's output is read up to maxOutput bytes, and an error quotes the last maxQuoted.
	maxOutput = 64 << 20
	maxQuoted = 600
)

// System is a batch system.
type System interface {
	// String is the word for it on the command line.
	fmt.Stringer
	// preamble is shell that a pilot runs first. It may add to the worker's flags, which are "$@".
	preamble(r *request) string
	submit(ctx context.Context, r *request, script string) (id string, err error)
	// list returns this account's jobs, or errNoList.
	list(ctx context.Context) ([]fleet.Job, error)
	cancel(ctx context.Context, job fleet.Job) error
}

var errNoList = errors.New("the batch system cannot list its jobs")

// request is one pilot, as it is submitted.
type request struct {
	*Config
	name, token string
}

// invocation is one run of a batch system's program.
type invocation struct {
	args  []string
	stdin string
	// env is added to this process's, less the variables that start with hide.
	env  []string
	hide string
}

// capped keeps the start of what it is given.
type capped struct{ data bytes.Buffer }

func (c *capped) Write(p []byte) (int, error) {
	c.data.Write(p[:min(len(p), maxOutput-c.data.Len())])
	return len(p), nil
}

// run returns the program's stdout, or an error in the program's own words.
func (i invocation) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, programPatience)
	defer cancel()
	var stdout, stderr capped
	cmd := exec.CommandContext(ctx, i.args[0], i.args[1:]...)
	// A batch system may store its caller's environment, and show it to others.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return tokens.MatchString(pair) || home.Secret(pair) || i.hide != "" && strings.HasPrefix(pair, i.hide)
	}), i.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(i.stdin), &stdout, &stderr, time.Second
	detach(cmd)
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // what it has left running may hold its streams
		return stdout.data.String(), nil
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	}
	name := filepath.Base(i.args[0])
	switch words := cmp.Or(excerpt(stderr.data.String()), excerpt(stdout.data.String())); {
	case words == "":
		return "", fmt.Errorf("%s: %w", name, err)
	case strings.HasPrefix(words, name+":"):
		return "", errors.New(words)
	default:
		return "", fmt.Errorf("%s: %s (%w)", name, words, err)
	}
}

// excerpt is the end of some output on one line, without any token.
func excerpt(output string) string {
	var lines []string
	for line := range strings.Lines(tokens.ReplaceAllString(output, "TOKEN")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	text := strings.Join(lines, "; ")
	if len(text) > maxQuoted {
		text = "…" + text[len(text)-maxQuoted:]
	}
	return strings.ToValidUTF8(text, "")
}

// lastLine is where a program puts its answer, after whatever a site has it say first.
func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return strings.TrimSpace(output[strings.LastIndexByte(output, '\n')+1:])
}

func isNumber(id string) bool { return id != "" && strings.Trim(id, "0123456789") == "" }

// numberOf reads the id that a submission has printed.
func numberOf(program, output string) (string, error) {
	id := lastLine(output)
	if !isNumber(id) {
		return "", fmt.Errorf("%s printed %q, which is no job's id", filepath.Base(program), excerpt(output))
	}
	return id, nil
}

// pilotOf is the name of the pilot that a job would be, if it is one.
func pilotOf(jobName string) (string, bool) {
	name, ok := strings.CutPrefix(jobName, jobPrefix)
	return name, ok && trust.CheckWorkerName(name) == nil
}

// reserved lists the options of a batch system that a pilot sets itself or cannot work under, and what to do instead.
type reserved []struct {
	names  []string
	remedy string
}

func (r reserved) check(option string, is func(name string) bool) error {
	for _, entry := range r {
		if slices.ContainsFunc(entry.names, is) {
			return fmt.Errorf("the option %s cannot be passed on: %s", option, entry.remedy)
		}
	}
	return nil
}
