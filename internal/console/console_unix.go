//go:build unix

package console

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func enableEscapes(*os.File) bool { return true }

// taken reports whether another program is reading keys from the terminal: a pager at
// the end of our pipe, or the shell while we are in the background.
func taken(terminal *os.File) bool {
	modes, err := unix.IoctlGetTermios(int(terminal.Fd()), getTermios)
	return err == nil && modes.Lflag&unix.ICANON == 0
}

// Closed reports whether an error means that the reader of a pipe has gone.
func Closed(err error) bool { return errors.Is(err, syscall.EPIPE) && isFileError(err) }
