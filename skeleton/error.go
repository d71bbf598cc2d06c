package skeleton

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
)

// Error is the failure of a call. It does not wrap the function's own error, whose type
// and identity cannot leave a process: put what the caller must act on in the result.
type Error struct {
	// Function is the name given to [Define]. It is empty for a panic in any other
	// function that a skeleton was running.
	Function string
	// Worker is where the call ran. It is empty on local cores.
	Worker string
	// Message is the text of the function's error, or says what else went wrong.
	Message string
	// Stack is set if the function panicked.
	Stack string
	// Stderr is the end of what the process wrote there, if it ended without answering.
	Stderr string
}

// Error gives the function, the worker and the message, and then any stack or stderr.
func (e *Error) Error() string {
	text := e.Message
	if e.Worker != "" {
		text = fmt.Sprintf("%s on %s: %s", e.Function, e.Worker, text)
	} else if e.Function != "" {
		text = e.Function + ": " + text
	}
	if details := strings.TrimSpace(cmp.Or(e.Stack, e.Stderr)); details != "" {
		text += "\n\n" + details
	}
	return text
}

// failure reduces a function's error to what can travel.
func (f *function) failure(err error) *Error {
	e := &Error{Function: f.name, Message: err.Error()}
	// A panic further in keeps its stack in the field, where callers look for it.
	if inner, ok := errors.AsType[*Error](err); ok && inner.Stack != "" {
		e.Stack = inner.Stack
		e.Message = strings.Replace(e.Message, "\n\n"+strings.TrimSpace(inner.Stack), "", 1)
	}
	return e
}

// guard calls do, and then done with its error, even if do panics or ends the goroutine.
func guard(do func() error, done func(error)) {
	var err error
	returned := false
	defer func() {
		if value := recover(); value != nil {
			err = &Error{Message: fmt.Sprint("panic: ", value), Stack: string(debug.Stack())}
		} else if !returned {
			err = &Error{Message: "runtime.Goexit was called", Stack: string(debug.Stack())}
		}
		done(err)
	}()
	err = do()
	returned = true
}
