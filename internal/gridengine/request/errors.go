package request

import "fmt"

// Error is a refusal in Grid Engine's words, with the exit status that it has there.
type Error struct {
	Status int
	Text   string
	// Usage is set if the text is to follow the command's name.
	Usage bool
}

func (e *Error) Error() string { return e.Text }

// The exit statuses of qsub.
const (
	statusRejected = 1
	statusOption   = 2
	statusNoInput  = 4
	statusArgument = 7
	statusNoScript = 14
)

func misused(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...), true}
}

// Rejected is the refusal of a request that is well formed.
func Rejected(format string, args ...any) error {
	return &Error{Status: statusRejected, Text: fmt.Sprintf(format, args...)}
}
