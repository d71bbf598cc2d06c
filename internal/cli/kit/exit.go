package kit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sheaf/client"
	"sheaf/internal/console"
)

// Exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	ExitInterrupted = 130
	exitPipe        = 141 // what a shell reports for SIGPIPE
)

// usageError is wrong usage, or a bad input file.
type usageError struct{ error }

// Usage makes an error with the exit status of wrong usage.
func Usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// ErrTasksFailed ends a command whose summary has already said what went wrong.
var ErrTasksFailed = errors.New("not every task succeeded")

// ExitStatus ends the program with a command's status, and no message.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Report prints an error and turns it into the exit status.
func (a *App) Report(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return ExitInterrupted
	case console.Closed(err):
		return exitPipe
	case errors.Is(err, ErrTasksFailed):
		return exitFailed
	}
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return int(status)
	}
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = console.Inert(strings.ReplaceAll(line, "\t", "  "))
	}
	a.Note("%s", strings.Join(lines, "\n"))
	_, misused := errors.AsType[usageError](err)
	switch refusal, _ := errors.AsType[*client.Error](err); {
	case misused, refusal != nil && refusal.Code == client.CodeInvalid:
		return exitUsage
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, client.ErrNoLogin):
		return exitUnreachable
	}
	return exitFailed
}
