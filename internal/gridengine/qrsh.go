package gridengine

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/internal/gridengine/request"
	"sheaf/internal/relay"
	"sheaf/internal/spec"
)

const qrshUsage = `[options] [COMMAND [ARG...]]
` + jobOptions + `  -now y|n                          give up, or wait, if no worker could run it (default y)
  -pty y|n                          give the command a terminal (default: only without a command)
  -noshell, -nostdin                run the command without a shell; give it no input
  -inherit HOST COMMAND...          inside a parallel job, run a command on one of its hosts`

// batchOnly has the options that make no sense for a job whose streams are the user's.
var batchOnly = []string{"-e", "-h", "-hold_jid_ad", "-i", "-j", "-o", "-r", "-sync", "-t", "-tc", "-terse", "-verify"}

func (c *call) qrsh(args []string) error {
	given, command, err := request.Split(args)
	if err != nil {
		return err
	} else if i := slices.IndexFunc(given, func(o request.Option) bool { return slices.Contains(batchOnly, o.Name) }); i >= 0 {
		return c.misuse("%s is no option of %s", given[i].Name, c.name)
	}
	c.findRoot()
	r, err := request.Load(c.origin, []request.Option{{Name: "-b", Args: []string{"y"}}}, given, command, os.Stdin)
	if err != nil {
		return err
	} else if r.Inherit {
		return c.launch(r)
	}
	if r.Validate == "v" || r.Validate == "p" {
		return c.misuse("-w %s is no option of %s", r.Validate, c.name)
	}
	if err := c.connect(); err != nil {
		return err
	}
	r.Hold, r.Tasks, r.AfterEach, r.Concurrency = false, nil, nil, 0 // a file of defaults may have them
	job, err := r.Job(c.ctx, c.grid, true)
	if err != nil {
		return err
	}
	return c.interact(r, job)
}

func (c *call) interact(r *request.Request, job client.JobSpec) error {
	ctx, stop := signal.NotifyContext(c.ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, relay.Passed...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the job must be given up first
	o := client.ShellOptions{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
		Pipes: r.Terminal == "n" || r.Terminal == "" && len(r.Command) > 0,
	}
	if r.Stdin != "" {
		o.Stdin = nil
	}
	var obstacle *client.Obstacle
	o.Submitted = func(job *client.Job) {
		if job.Obstacle != nil && job.Obstacle.Lasting && len(job.Unshared) == 0 && r.Now != "n" {
			obstacle = job.Obstacle
			stop()
		}
	}
	if term.IsTerminal(int(os.Stderr.Fd())) && len(r.Command) == 0 {
		o.Notice = func(text string) { c.complain("%s: %s", c.name, text) }
	}
	status, err := c.grid.Client.Shell(ctx, job, o)
	switch {
	case obstacle != nil:
		return request.Rejected("Your %q request could not be scheduled, try again later.\n%s", c.name, obstacle.Reason)
	case errors.Is(err, context.Canceled):
		return exit(1)
	case console.Closed(err):
		return exit(128 + int(syscall.SIGPIPE))
	case err != nil:
		return err
	}
	return exit(status)
}

// launch is -inherit. In a job of one worker, every host is this one.
func (c *call) launch(r *request.Request) error {
	if len(r.Command) < 2 {
		return c.misuse("-inherit needs a host and a command")
	} else if c.origin.Getenv("PE") == "" {
		return request.Rejected("error: -inherit works only inside a job that has -pe")
	}
	words := r.Command[1:]
	if r.NoShell {
		words = nil
		for _, word := range r.Command[1:] {
			words = append(words, request.Quote(word))
		}
	}
	command := exec.Command(spec.ShellPath, "-c", strings.Join(words, " "))
	if launcher := c.origin.Getenv("SHEAF_LAUNCHER"); launcher != "" {
		command = exec.Command(launcher, r.Command[0], r.Exports()+strings.Join(words, " "))
	}
	if command.Stdout, command.Stderr = os.Stdout, os.Stderr; r.Stdin == "" {
		command.Stdin = os.Stdin
	}
	if err := command.Run(); command.ProcessState == nil {
		return err
	} else if !command.ProcessState.Exited() {
		return request.Rejected("error: %v", err)
	}
	return exit(command.ProcessState.ExitCode())
}
