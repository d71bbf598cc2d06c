package pilot

import (
	"os/exec"
	"syscall"
)

// detach keeps the console's Ctrl-C from a program, and from any worker that it leaves running.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
