//go:build unix

package disk

import (
	"errors"
	"syscall"
)

// Full reports whether an error says that a disk or a quota is used up.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
