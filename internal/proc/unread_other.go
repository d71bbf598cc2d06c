//go:build !linux

package proc

// unread is not known here, so a flush only gives output a moment.
func unread() int64 { return 0 }
