package client

import (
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
}

func (e *Error) Error() string { return e.Message }

// Is makes a server that cannot serve match [ErrUnreachable].
func (e *Error) Is(target error) bool { return target == ErrUnreachable && e.Code == CodeUnavailable }
