package drmaa

import (
	"context"
	"errors"
	"fmt"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
	"sheaf/internal/refusal"
)

// Code is one of the binding's error codes. The numbers are those of drmaa.h.
type Code int

// The codes that Sheaf returns.
const (
	Success                 Code = 0
	Internal                Code = 1
	CommunicationFailure    Code = 2
	AuthFailure             Code = 3
	InvalidArgument         Code = 4
	NoActiveSession         Code = 5
	InvalidContact          Code = 7
	InitFailed              Code = 10
	AlreadyActiveSession    Code = 11
	InvalidFormat           Code = 13
	InvalidValue            Code = 14
	ConflictingValues       Code = 15
	TryLater                Code = 16
	Denied                  Code = 17
	InvalidJob              Code = 18
	ResumeInconsistentState Code = 19
	SuspendInconsistent     Code = 20
	Timeout                 Code = 23
	NoMoreElements          Code = 25
)

var meanings = []string{
	"success", "unexpected or internal error", "the grid cannot be reached", "not authorized", "invalid argument", "no active session", "out of memory",
	"invalid contact string", "the default contact string cannot be used", "no default contact string was selected", "the session cannot be started",
	"a session is already active", "the session cannot be ended", "invalid format of an attribute", "invalid value of an attribute",
	"conflicting values of attributes", "the grid is too busy; try later", "the grid has refused the job", "no such job",
	"the job is not suspended", "the job is not running", "the job cannot be held", "the job is not held", "the time has run out",
	"the job has ended, and its usage is not known", "no more elements",
}

func (c Code) String() string {
	if c < 0 || int(c) >= len(meanings) {
		return "unknown error"
	}
	return meanings[c]
}

// Error is a failure with its code.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }

// Fail makes an [Error].
func Fail(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// CodeOf keeps "no such job" and "cannot be reached" apart, since clients give a job up on the one and
// try again on the other.
func CodeOf(err error) Code {
	_, rejected := errors.AsType[*request.Error](err)
	switch own, ok := errors.AsType[*Error](err); {
	case err == nil:
		return Success
	case ok:
		return own.Code
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, context.Canceled):
		return NoActiveSession
	case errors.Is(err, client.ErrUnreachable):
		return CommunicationFailure
	case rejected:
		return Denied
	case refusal.Code(err) == "":
		return Internal
	}
	if code, ok := map[client.Code]Code{
		client.CodeNotFound: InvalidJob, client.CodeUnauthorized: AuthFailure, client.CodeForbidden: AuthFailure,
		client.CodeBusy: TryLater, client.CodeDiskFull: TryLater, client.CodeInternal: Internal,
	}[refusal.Code(err)]; ok {
		return code
	}
	return Denied
}
