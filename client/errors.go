package client

import (
	"errors"

	"sheaf/internal/home"
	"sheaf/internal/rest"
)

// ErrNoLogin is returned by [Open] if the user has no login at all.
var ErrNoLogin = home.ErrNoLogin

// ErrUnreachable is matched, with [errors.Is], by errors that mean that the server
// could not be reached or cannot serve for now.
var ErrUnreachable = rest.ErrUnreachable

// Code says what kind of refusal an [Error] is.
type Code string

// The codes. More may be added.
const (
	CodeInvalid      Code = "invalid"
	CodeUnauthorized Code = "unauthorized"
	CodeForbidden    Code = "forbidden"
	CodeNotFound     Code = "not_found"
	CodeConflict     Code = "conflict"
	CodeBusy         Code = "busy"
	CodeDiskFull     Code = "disk_full"
	CodeUnavailable  Code = "unavailable"
	CodeInternal     Code = "internal"
	// CodeMissing means that a request names a blob that the server does not have, or
	// no longer has. It can be repeated once that is uploaded.
	CodeMissing Code = "missing"
)

// Error is the server's refusal of a request.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Job is the name of the job that it concerns, within a workflow.
	Job string `json:"job,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// concerning says which job of a workflow a refusal is about. Other errors stay as they are.
func concerning(job string, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: refusal.Code, Message: refusal.Message, Job: job}
	}
	return err
}

// Is makes a server that cannot serve match [ErrUnreachable].
func (e *Error) Is(target error) bool { return target == ErrUnreachable && e.Code == CodeUnavailable }
