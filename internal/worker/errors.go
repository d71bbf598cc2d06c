package worker

import (
	"errors"
	"fmt"
	"io/fs"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file words the errors that go into results.

func clip(text string) string { return text[:min(len(text), wire.MaxError)] }

// rootCause leaves out the path, so that like failures group together.
func rootCause(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return err.Error()
}

// plainError is an error without the paths that would keep like failures from grouping together.
type plainError struct {
	text  string
	cause error
}

func (e plainError) Error() string { return e.text }
func (e plainError) Unwrap() error { return e.cause }

func inputError(file spec.File, err error) error {
	return plainError{fmt.Sprintf("input %s: %s", file.Path, rootCause(err)), err}
}

// notStarted is the result of an attempt whose command could not be run, with a shell's code for that.
func notStarted(why string) wire.Result {
	return wire.Result{Outcome: wire.NotStarted, ExitCode: 126, Error: why}
}
