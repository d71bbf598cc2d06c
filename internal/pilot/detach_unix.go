//go:build unix

package pilot

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal's Ctrl-C from a program, and from any worker that it leaves running. Should
// it hang, all that it has started is killed with it.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
