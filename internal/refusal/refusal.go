// Package refusal makes and reads the errors with which a server or a broker turns a request down.
package refusal

import (
	"errors"
	"fmt"
	"net/http"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/rest"
)

// New returns a [*client.Error].
func New(code client.Code, format string, args ...any) error {
	return &client.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid marks an error, which may be nil, as the request's fault, unless it is a cluster's.
func Invalid(err error) error {
	if err == nil || errors.Is(err, blob.ErrUnavailable) {
		return err
	}
	return New(client.CodeInvalid, "%v", err)
}

// About says what a refusal concerns. Other errors stay as they are.
func About(what string, err error) error {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return New(refused.Code, "%s: %s", what, refused.Message)
	}
	return err
}

// Code is that of a refusal, and empty for any other error.
func Code(err error) client.Code {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refused.Code
	}
	return ""
}

// Received is the error for a refusal that has come as an answer. It suits [rest.NewClient].
func Received(r rest.Refusal) error {
	return &client.Error{Code: client.Code(r.Code), Message: r.Message, Job: r.Job}
}

var statuses = map[client.Code]int{
	client.CodeInvalid: http.StatusBadRequest, client.CodeUnauthorized: http.StatusUnauthorized,
	client.CodeForbidden: http.StatusForbidden, client.CodeNotFound: http.StatusNotFound,
	client.CodeConflict: http.StatusConflict, client.CodeMissing: http.StatusConflict,
	client.CodeDiskFull: http.StatusInsufficientStorage, client.CodeBusy: http.StatusTooManyRequests,
	client.CodeUnavailable: http.StatusServiceUnavailable,
}

// Status is the HTTP status that goes with a code.
func Status(code client.Code) int {
	if status, known := statuses[code]; known {
		return status
	}
	return http.StatusInternalServerError
}
