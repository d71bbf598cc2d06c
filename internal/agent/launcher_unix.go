//go:build unix

package agent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sheaf/internal/proc"
	"sheaf/internal/relay"
)

// runLauncher is $SHEAF_LAUNCHER. Like rsh it joins its command's words, for the member's shell to split again.
func runLauncher(program string, args []string) int {
	if !filepath.IsAbs(program) {
		program = os.Getenv("SHEAF_LAUNCHER")
	}
	dir, stdin := filepath.Dir(program), io.Reader(os.Stdin)
	plan, err := readPlan(dir)
	if err != nil {
		return complain("the launcher works only inside its task, as $SHEAF_LAUNCHER: %v", err)
	}
	if len(args) > 0 && args[0] == "-n" {
		args, stdin = args[1:], strings.NewReader("")
	}
	if len(args) < 2 || strings.HasPrefix(args[0], "-") {
		return complain("usage: $SHEAF_LAUNCHER [-n] HOST COMMAND...")
	}
	names := hosts(plan.Workers)
	place := max(slices.Index(names, args[0]), slices.Index(plan.Workers, args[0]))
	if place < 0 {
		return complain("%s is not one of this task's hosts, which are: %s", args[0], strings.Join(names, " "))
	}
	alias, _ := os.ReadFile(filepath.Join(dir, aliasName)) // only a sandbox has one

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, append(relay.Passed, syscall.SIGTERM, syscall.SIGHUP)...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	link := relay.Dial(context.Background(), connector(dir, Peer(place)))
	defer link.Close()
	link.Tell(relay.Start{Script: strings.Join(args[1:], " "), Alias: string(alias)})
	go passOn(signals, link)
	switch exit, err := link.Converse(stdin, os.Stdout, os.Stderr); {
	case errors.Is(err, syscall.EPIPE):
		return 128 + int(syscall.SIGPIPE)
	case errors.Is(err, relay.ErrClosed), errors.Is(err, fs.ErrNotExist): // the task is ending
		return exitTrouble
	case err != nil:
		return complain("launching on %s: %v", args[0], err)
	case exit.Error != "":
		return complain("launching on %s: %s", args[0], exit.Error)
	default:
		return exit.Code
	}
}

// passOn gives signals to the launched command. After one that asks it to end, the command is waited for
// as a keeper would, since leaving hangs up on it. A member that is out of reach is not waited for:
// its end may be why the launcher is asked to stop.
func passOn(signals <-chan os.Signal, link *relay.Link) {
	var ending syscall.Signal
	var expired <-chan time.Time
	for waits := true; waits && (ending == 0 || link.Connected() || link.Err() != nil); {
		select {
		case s := <-signals:
			link.Tell(relay.Control{Signal: relay.SignalName(s)})
			if ending == 0 && (s == syscall.SIGTERM || s == syscall.SIGHUP || s == syscall.SIGINT && !link.Connected()) {
				ending, expired = s.(syscall.Signal), time.After(proc.Grace)
			}
		case <-link.News():
		case <-expired:
			waits = false
		}
	}
	link.Close()
	os.Exit(128 + int(ending))
}
