package store

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/disk"
)

// The parts of a server's directory.
const (
	JournalDir  = "journal"
	BlobsDir    = "blobs"
	HistoryFile = "history.db"
	// ReplicaDir has the files of a cluster's embedded NATS server.
	ReplicaDir = "replica"
)

// Free space on the server's disk.
const (
	// LowSpace is that below which new jobs are refused, which keeps room for the results of
	// those that were accepted.
	LowSpace = 64 << 20
	// NoSpace is that below which a store that has failed is not opened again.
	NoSpace = 32 << 20
)

// CheckSpace returns the refusal for a disk with less than need free.
func CheckSpace(dir string, need int64) error {
	free := disk.Free(dir)
	if free >= need {
		return nil
	}
	return &client.Error{Code: client.CodeDiskFull, Message: fmt.Sprintf(
		"the server's disk is full: %s has %s free and needs %s; it goes on by itself once there is space",
		dir, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(max(need, LowSpace))))}
}

// Exists reports whether a directory has anything of a grid's that is not also a blob.
func Exists(dir string) bool {
	for _, name := range []string{JournalDir, HistoryFile, ReplicaDir, cluster.SeatFile} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return true
		}
	}
	return false
}
