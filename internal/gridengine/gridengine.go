// Package gridengine is Grid Engine's commands, on top of package client. Their texts and exit statuses are
// those of version 8.1.9, because programs parse them.
package gridengine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// Version is the one that clients are told, and tell the formats by.
const Version = "SGE 8.1.9"

// command is one of the names that this program answers to.
type command struct {
	run   func(*call, []string) error
	usage string
}

var commands = map[string]command{
	"qacct":  {(*call).qacct, qacctUsage},
	"qalter": {(*call).qalter, qalterUsage},
	"qconf":  {(*call).qconf, qconfUsage},
	"qdel":   {(*call).qdel, qdelUsage},
	"qhold":  {(*call).qhold, holdUsage},
	"qhost":  {(*call).qhost, qhostUsage},
	"qlogin": {(*call).qrsh, qrshUsage},
	"qmod":   {(*call).qmod, qmodUsage},
	"qrls":   {(*call).qhold, holdUsage},
	"qrsh":   {(*call).qrsh, qrshUsage},
	"qstat":  {(*call).qstat, qstatUsage},
	"qsub":   {(*call).qsub, qsubUsage},
}

// Names lists the commands.
func Names() []string { return slices.Sorted(maps.Keys(commands)) }

// call is one run of a command.
type call struct {
	ctx    context.Context
	name   string
	usage  string
	origin request.Origin
	out    *bufio.Writer
	// grid is set by connect, and me by identify.
	grid *request.Grid
	me   string
}

// RunIfAsked turns the process into one of the commands, and never returns, if it was started under its name.
func RunIfAsked() {
	name := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	command, found := commands[name]
	if !found {
		return
	}
	c := &call{ctx: context.Background(), name: name, usage: command.usage, out: bufio.NewWriter(os.Stdout)}
	var err error
	if len(os.Args) > 1 && slices.Contains([]string{"-help", "--help"}, os.Args[1]) {
		c.printUsage(c.out)
	} else if c.origin, err = request.Here(os.Environ()); err == nil {
		err = command.run(c, os.Args[1:])
	}
	if flushErr := c.out.Flush(); err == nil {
		err = flushErr
	}
	os.Exit(c.report(err))
}

func (c *call) printUsage(to io.Writer) {
	_, _ = fmt.Fprintf(to, "%s\nusage: %s %s\nThis is Sheaf. Its manual has the rest, under \"Coming from Grid Engine\".\n", Version, c.name, c.usage)
}

func (c *call) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format, args...) }

// complain writes a line to stderr, after what stdout has so far.
func (c *call) complain(format string, args ...any) {
	_ = c.out.Flush() // the last flush reports it
	_, _ = fmt.Fprintf(os.Stderr, format+"\n", args...)
}

// exit ends a command that has said all there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// misuse is a rejection that follows the usage.
func (c *call) misuse(format string, args ...any) error {
	c.printUsage(os.Stderr)
	return request.Rejected(format, args...)
}

func unreachable(err error) bool {
	return errors.Is(err, client.ErrUnreachable) || errors.Is(err, client.ErrNoLogin)
}

// report prints an error and returns the exit status. Clients know an outage by the word "qmaster".
func (c *call) report(err error) int {
	status, silent := errors.AsType[exit](err)
	known, ok := errors.AsType[*request.Error](err)
	switch {
	case err == nil || silent:
		return int(status)
	case unreachable(err):
		c.complain("error: unable to contact qmaster, which is Sheaf's server: %v", err)
	case !ok:
		c.complain("error: %v", err)
	case known.Usage:
		c.complain("%s: %v", c.name, err)
		return known.Status
	default:
		c.complain("%v", err)
		return known.Status
	}
	return 1
}

func (c *call) connect() error {
	connection, err := client.Open("")
	if err == nil {
		c.grid = request.NewGrid(c.ctx, connection)
	}
	return err
}

// identify connects, and finds out who the caller is on the grid.
func (c *call) identify() (err error) {
	if err = c.connect(); err == nil {
		c.me, err = c.grid.Me()
	}
	return err
}

// userName shows the caller by their local name, since that is what scripts look for.
func (c *call) userName(owner string) string {
	if owner == c.me {
		return c.origin.User
	}
	return owner
}

// isAmong reports whether a list of names and patterns has a user, by either name.
func (c *call) isAmong(users []string) func(owner string) bool {
	matches := request.Matcher(strings.Join(users, "|"))
	return func(owner string) bool { return matches(owner) || matches(c.userName(owner)) }
}

// options maps each option that was given to its argument. Those that are repeated are joined by commas.
type options map[string]string

func (o options) has(name string) bool { _, given := o[name]; return given }

// parse reads a command line that has only options. Each of the bare ones has no argument, each of the valued
// ones has one, and each of the others may.
func (c *call) parse(args []string, bare, valued, either string) (options, error) {
	given := map[string][]string{}
	for len(args) > 0 {
		name, value := args[0], ""
		among := func(list string) bool { return slices.Contains(strings.Fields(list), name) }
		switch args = args[1:]; {
		case among(valued) && len(args) == 0:
			return nil, c.misuse("%s option must have argument", name)
		case among(valued), among(either) && len(args) > 0 && !strings.HasPrefix(args[0], "-"):
			value, args = args[0], args[1:]
		case !among(bare) && !among(either):
			return nil, c.misuse("invalid option argument %q", name)
		}
		given[name] = append(given[name], value)
	}
	o := options{}
	for name, values := range given {
		o[name] = strings.TrimLeft(strings.Join(values, ","), ",")
	}
	return o, nil
}
