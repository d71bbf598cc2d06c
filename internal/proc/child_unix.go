//go:build unix

package proc

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// StartChild is for a program that runs under a keeper, and starts commands of its own. They are
// in its tree, under its limits and its account. It finds and fails as a keeper does.
func StartChild(args []string, attr *os.ProcAttr) (*os.Process, *Exit) {
	file, err := exec.LookPath(args[0])
	var child *os.Process
	if err == nil || errors.Is(err, exec.ErrDot) {
		child, err = whenClosed(func() (*os.Process, error) { return os.StartProcess(file, args, attr) })
	}
	if errors.Is(err, syscall.ENOEXEC) && isScript(file) {
		child, err = os.StartProcess("/bin/sh", append([]string{"sh", file}, args[1:]...), attr)
	}
	if err != nil {
		return nil, startFailure(&Command{Args: args, Dir: "."}, err)
	}
	return child, nil
}

// isScript tells one without a #! line, which POSIX gives to the shell, from a program for another kind of machine.
func isScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return true // of which the shell will complain
	}
	defer f.Close()
	start := make([]byte, 128)
	n, _ := f.Read(start)
	line, _, _ := bytes.Cut(start[:n], []byte{'\n'})
	return !bytes.Contains(line, []byte{0})
}

// WaitChild returns the code and the signal with which such a command ended.
func WaitChild(child *os.Process) Exit {
	state, err := child.Wait()
	if err != nil {
		return Exit{Code: 126, StartError: err.Error()}
	}
	if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return Exit{Code: state.ExitCode()}
}
