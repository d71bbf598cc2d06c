// Package script reads the scripts that are stored with jobs, and says what runs them.
package script

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sheaf/internal/spec"
)

// maxBytes leaves room within [spec.MaxCommandBytes] for an environment.
const maxBytes = 384 << 10

// ErrBinary is the error for a file that is no text.
var ErrBinary = errors.New("it is a binary file, and not a script")

// Read returns a script as Unix expects it, wherever it was saved: without a byte-order mark, and
// with lines that end in LF.
func Read(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	text := string(data)
	switch {
	case err != nil:
		return "", err
	case strings.ContainsRune(text, 0):
		return "", ErrBinary
	case len(text) > maxBytes:
		return "", fmt.Errorf("a script can have %d KiB: keep the bulk of it in a file that it calls", maxBytes>>10)
	case !strings.Contains(strings.TrimSuffix(text, "\n"), "\n"):
		return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

// Interpreter is the program on a script's #! line, with the one argument that Linux would give it.
// Without such a line it is the shell.
func Interpreter(text string) []string {
	first, _, _ := strings.Cut(text, "\n")
	line, marked := strings.CutPrefix(first, "#!")
	if line = strings.TrimSpace(line); !marked || line == "" {
		return []string{spec.ShellPath}
	} else if i := strings.IndexAny(line, " \t"); i >= 0 {
		return []string{line[:i], strings.TrimSpace(line[i:])}
	}
	return []string{line}
}
