package proc

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const maxrssUnit = 1024

// executable is this very program, even if its file has been replaced since.
func executable() (string, error) { return "/proc/self/exe", nil }

func becomeKeeper() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // in every kernel that Go supports
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0)
}

// taskAttributes has the kernel kill the root if the keeper dies. That fires
// when the forking thread ends, and Go ends only threads that were locked, which
// a keeper's never are.
func taskAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// hasUnadopted is false, because a keeper adopts every orphan.
func (*tree) hasUnadopted() bool { return false }
