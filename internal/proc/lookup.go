package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// lookPath finds a command as a shell would in the task's directory and with
// the task's PATH. A keeper may take both on, since it runs one command at a time.
func lookPath(c *Command) (string, error) {
	path := ""
	for _, pair := range c.Env {
		if name, value, _ := strings.Cut(pair, "="); sameVariable(name, "PATH") {
			path = value
		}
	}
	if err := os.Setenv("PATH", path); err != nil {
		return "", err
	}
	file, err := exec.LookPath(c.Args[0])
	if errors.Is(err, exec.ErrDot) {
		err = nil // the user's own PATH names the directory
	}
	return file, err
}

// leave keeps an idle keeper from holding on to a task's directory.
func leave() { _ = os.Chdir(string(os.PathSeparator)) }

type directoryError struct{ error }

// startFailure explains why a command did not start.
func startFailure(c *Command, err error) *Exit {
	name, cause := c.Args[0], err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	var directory *directoryError
	var lookup *exec.Error
	switch {
	case errors.As(err, &directory) && c.Account != nil && errors.Is(directory.error, fs.ErrPermission):
		return &Exit{Code: 126, StartError: fmt.Sprintf("cannot enter the directory %s as %s: use --sandbox, or ask an administrator for "+
			"your own account (`sheaf user set NAME --account LOCAL`)", c.Dir, c.Account.Name)}
	case errors.As(err, &directory):
		return &Exit{Code: 126, StartError: fmt.Sprintf("cannot enter the directory %s: %v", c.Dir, errors.Unwrap(directory.error))}
	case errors.As(err, new(setupError)):
		return &Exit{Code: 126, StartError: err.Error()}
	case errors.Is(err, exec.ErrNotFound), errors.As(err, &lookup) && errors.Is(err, fs.ErrNotExist):
		message := "command not found: " + name
		if strings.ContainsAny(name, " |;<>") {
			message += " (a whole command line needs --shell)"
		} else if _, err := os.Stat(filepath.Join(c.Dir, name)); err == nil && !filepath.IsAbs(name) {
			message += " (for the file of that name, write ./" + name + ")"
		}
		return &Exit{Code: 127, StartError: message}
	case errors.Is(err, fs.ErrNotExist):
		return &Exit{Code: 126, StartError: fmt.Sprintf(
			"cannot run %s: the interpreter on its #! line does not exist, or the file has Windows line endings", name)}
	}
	return &Exit{Code: 126, StartError: fmt.Sprintf("cannot run %s: %v", name, cause)}
}
