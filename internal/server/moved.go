package server

import (
	"sheaf/internal/server/backup"
	"sheaf/internal/server/settings"
)

// These have moved, and package cli is about to follow.
type (
	// BadBackup has moved.
	BadBackup = backup.BadError
	// RestoreOptions has moved.
	RestoreOptions = backup.Options
)

// These have moved.
var (
	ErrOccupied = backup.ErrOccupied
	IsBackup    = backup.Is
	Restore     = backup.Restore
)

// ConfigName has moved.
const ConfigName = settings.ConfigName
