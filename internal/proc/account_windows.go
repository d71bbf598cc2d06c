package proc

import (
	"errors"
	"os"
)

// LookUp fails: on Windows a command runs under its keeper's account.
func LookUp(string) (*Account, error) { return nil, errors.ErrUnsupported }

// OwnerOf returns no account, and one name.
func OwnerOf(os.FileInfo) (uid, links int) { return -1, 1 }

func as(_ *Account, work func() error) error { return work() }
