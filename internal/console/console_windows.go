package console

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func enableEscapes(f *os.File) bool {
	var mode uint32
	handle := windows.Handle(f.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

func taken(*os.File) bool { return false }

// Closed reports whether an error means that the reader of a pipe has gone.
func Closed(err error) bool {
	return (errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)) && isFileError(err)
}
