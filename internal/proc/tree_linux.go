package proc

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"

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
//
// Only a command that is nice gets a session of its own, which renice needs. Any other leads a process
// group in its keeper's, which has no terminal either: the kernel may make a scheduling group for
// each session, and that would slow short tasks by nearly a tenth.
func taskAttributes(nice bool) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: nice, Setpgid: !nice, Pdeathsig: syscall.SIGKILL}
}

// hasUnadopted is false, because a keeper adopts every orphan.
func (*tree) hasUnadopted() bool { return false }

// renice sets every thread's niceness, and that of each session too: where the
// kernel groups processes by session, a thread's counts only within its own.
func (t *tree) renice(nice int) {
	const ioprioProcess, ioprioIdle = 1, 3 << 13
	ioprio := uintptr(0)
	if nice == lowest {
		ioprio = ioprioIdle
	}
	for _, pid := range t.members() {
		for _, thread := range threads(pid) {
			_ = unix.Setpriority(unix.PRIO_PROCESS, thread, nice)
			_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioprioProcess, uintptr(thread), ioprio)
		}
		if session, _ := unix.Getsid(pid); session == pid {
			go reniceSession(pid, nice)
		}
	}
}

// reniceSession waits its turn: the kernel takes ten changes a second from users.
func reniceSession(pid, nice int) {
	for range 100 {
		if err := os.WriteFile(procPath(pid, "autogroup"), []byte(strconv.Itoa(nice)), 0); !errors.Is(err, unix.EAGAIN) {
			return
		}
		time.Sleep(110 * time.Millisecond)
	}
}

// Writing reports whether any process has a file open for writing: the kernel
// then refuses a read lease on it.
func Writing(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	// NFS refuses every lease that its server has not delegated.
	var system unix.Statfs_t
	return errors.Is(err, unix.EAGAIN) && (unix.Fstatfs(int(f.Fd()), &system) != nil || system.Type != unix.NFS_SUPER_MAGIC)
}

// actAs gives the calling thread an account's rights to files. Changing those of the whole
// process would stop every thread several times for each task, and halve the rate of starts.
func actAs(a *Account) error {
	err := errors.Join(unix.Setgroups(a.Groups), unix.Setfsgid(a.GID), unix.Setfsuid(a.UID))
	if now, _ := unix.SetfsuidRetUid(-1); now != a.UID { // it does not say when it fails
		return unix.EPERM
	}
	return err
}
