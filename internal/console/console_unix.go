//go:build unix

package console

import (
	"errors"
	"os"
	"syscall"
)

func enableEscapes(*os.File) bool { return true }

// Closed reports whether an error means that the reader of a pipe has gone.
func Closed(err error) bool { return errors.Is(err, syscall.EPIPE) && isFileError(err) }
