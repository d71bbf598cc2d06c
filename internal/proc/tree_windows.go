package proc

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/windows"

	"sheaf/internal/spec"
)

// tree is a job object. Windows kills its processes when the keeper's handle
// closes, so they cannot outlive even a keeper that was killed.
type tree struct {
	job  windows.Handle
	root *exec.Cmd
}

func startTree(c *Command, stdout, stderr *os.File) (*tree, error) {
	if c.Args[0] == spec.ShellPath {
		c.Args[0] = "sh"
	}
	file, streams, release, err := c.prepare([2]*os.File{stdout, stderr})
	defer release()
	if err != nil {
		return nil, err
	}
	t := &tree{root: &exec.Cmd{
		Path: file, Args: c.Args, Env: c.Env, Stdout: streams[0], Stderr: streams[1],
		SysProcAttr: &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP},
	}}
	if t.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return nil, err
	}
	if err = t.root.Start(); err == nil {
		if err = t.enclose(); err != nil {
			_ = t.root.Process.Kill()
			_ = t.root.Wait()
		}
	}
	if err != nil {
		_ = windows.CloseHandle(t.job)
		return nil, err
	}
	return t, nil
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
}

// enclose puts the suspended root into the job, and lets it run.
func (t *tree) enclose() error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	pid := t.root.Process.Pid
	handle, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	if err := windows.AssignProcessToJobObject(t.job, handle); err != nil {
		return err
	}
	return (&process.Process{Pid: int32(pid)}).Resume()
}

// accounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION. Times are in 100 ns.
type accounting struct {
	user, kernel, _, _ int64
	_, _, active, _    uint32
}

func (t *tree) wait(outlived func()) Exit {
	defer func() { _ = windows.CloseHandle(t.job) }()
	_ = t.root.Wait() // a failure is in the exit code
	for {
		var a accounting
		err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(&a)), uint32(unsafe.Sizeof(a)), nil)
		if err != nil || a.active == 0 {
			return Exit{Code: t.root.ProcessState.ExitCode(), CPU: time.Duration(a.user+a.kernel) * 100}
		}
		outlived()
		time.Sleep(10 * time.Millisecond)
	}
}

func (t *tree) pid() int { return t.root.Process.Pid }

func (*tree) members() []int { return descendants(os.Getpid()) }

func (t *tree) kill() { _ = windows.TerminateJobObject(t.job, 137) }

func (t *tree) terminate() {
	t.thaw()
	t.signal("")
}

// signal sends Ctrl-Break, which is all that Windows has.
func (t *tree) signal(string) {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(t.pid()))
}

func (t *tree) broadcast(name string) {
	if name == "KILL" {
		t.kill()
	} else {
		t.signal(name)
	}
}

func (t *tree) freeze() {
	for _, pid := range t.members() {
		_ = (&process.Process{Pid: int32(pid)}).Suspend()
	}
}

func (t *tree) thaw() {
	for _, pid := range t.members() {
		_ = (&process.Process{Pid: int32(pid)}).Resume()
	}
}

func (t *tree) renice(nice int) {
	class := uint32(windows.NORMAL_PRIORITY_CLASS)
	if nice == lowest {
		class = windows.IDLE_PRIORITY_CLASS
	} else if nice > 0 {
		class = windows.BELOW_NORMAL_PRIORITY_CLASS
	}
	for _, pid := range t.members() {
		if handle, err := windows.OpenProcess(windows.PROCESS_SET_INFORMATION, false, uint32(pid)); err == nil {
			_, _ = windows.SetPriorityClass(handle, class), windows.CloseHandle(handle)
		}
	}
}

// Writing reports whether any process has a file open for writing.
func Writing(f *os.File) bool {
	name, err := windows.UTF16PtrFromString(f.Name())
	if err != nil {
		return false
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if err == nil {
		_ = windows.CloseHandle(handle)
	}
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}

// killMarked has nothing to find: see tree.
func killMarked(string) {}

func executable() (string, error) { return os.Executable() }

func becomeKeeper() {}

func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

func sameVariable(a, b string) bool { return strings.EqualFold(a, b) }
