package proc

import (
	"errors"
	"os"
	"syscall"
)

const maxrssUnit = 1

func executable() (string, error) { return os.Executable() }

func becomeKeeper() {}

func taskAttributes(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// hasUnadopted reports whether the root's process group has members left. macOS
// gives orphans to launchd, so an orphan that has also left the group is lost.
func (t *tree) hasUnadopted() bool { return syscall.Kill(-t.root, 0) == nil }

func (t *tree) renice(nice int) { _ = syscall.Setpriority(syscall.PRIO_PGRP, t.root, nice) }

// awake is false, because a state takes too long to read here.
func awake(int) bool { return false }

// Writing is false: macOS has no cheap way to tell.
func Writing(*os.File) bool { return false }

// actAs gives a process that is really root's an account's rights.
func actAs(a *Account) error {
	return errors.Join(syscall.Seteuid(0), syscall.Setgroups(a.Groups), syscall.Setegid(a.GID), syscall.Seteuid(a.UID))
}
