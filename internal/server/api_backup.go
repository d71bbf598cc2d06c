package server

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/trust"
)

// A backup is a tar archive: a manifest, a file for each blob, and an end that counts those.
const (
	backupVersion = 1
	manifestName  = "sheaf-backup.json"
	blobPrefix    = "blobs/"
	endName       = "end.json"
)

type manifest struct {
	Version int       `json:"version"`
	Made    time.Time `json:"made"`
	// Checkpoint names the blob that has the grid's state.
	Checkpoint string   `json:"checkpoint"`
	Settings   settings `json:"settings"`
	Config     []byte   `json:"config,omitempty"`
	// Addresses are those of all the grid's servers.
	Addresses []string `json:"addresses"`
}

// IsBackup reports whether a file begins as a backup does.
func IsBackup(file io.Reader) bool {
	h, err := tar.NewReader(file).Next()
	return err == nil && h.Name == manifestName
}

type backupEnd struct {
	Blobs int `json:"blobs"`
}

// backUp sends the grid as it is at one moment, and holds it up only to write a checkpoint.
func (c *call) backUp() error {
	if c.grant.Name != trust.Owner {
		return errHasTheKeys
	} else if err := c.do(func() error { c.audit(c.actor(), "backup", "", ""); return nil }); err != nil {
		return err
	}
	if err := c.blobs.Settle(); err != nil {
		return err
	}
	hold, err := c.blobs.Hold()
	if err != nil {
		return err
	}
	defer hold.Release()
	m, names, err := c.freeze()
	if err != nil {
		return err
	}
	archive := tar.NewWriter(c.stream("application/x-tar"))
	if err := addJSON(archive, manifestName, m); err != nil {
		return err
	}
	for _, name := range names {
		if err := addBlob(archive, hold, name); err != nil {
			return fmt.Errorf("the blob %s: %w", name, err)
		}
	}
	return errors.Join(addJSON(archive, endName, backupEnd{len(names)}), archive.Close())
}

func (c *call) freeze() (m manifest, names []string, err error) {
	c.collecting.RLock() // so that no removal is half done
	defer c.collecting.RUnlock()
	err = c.read(func() error {
		if err := c.writeCheckpoint(c.life); err != nil {
			c.broken = true
			return err
		}
		own, setup := &c.server.settings, c.rules.Load().setup
		m = manifest{Version: backupVersion, Made: time.Now().UTC(), Checkpoint: c.checkpoint, Config: setup.Text, Settings: settings{
			Version: settingsVersion, Listen: own.Listen, Advertise: own.Advertise,
			Keep: client.Seconds(setup.Keep.Seconds()), Policy: setup.Policy, Order: setup.Order, ApproveWorkers: setup.ApproveWorkers,
		}}
		m.Addresses = c.server.Addresses()
		names = slices.Collect(c.blobs.All())
		if !slices.Contains(names, c.checkpoint) {
			return fmt.Errorf("the blobs cannot be listed: %w", fs.ErrNotExist)
		}
		return nil
	})
	return m, names, err
}

func addJSON(archive *tar.Writer, name string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	} else if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600, ModTime: time.Now()}); err != nil {
		return err
	}
	_, err = archive.Write(data)
	return err
}

// addBlob checks the blob as it goes, since a backup is of no use if its damage shows only when it is needed.
func addBlob(archive *tar.Writer, hold *blob.Hold, name string) error {
	f, err := hold.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	} else if err := archive.WriteHeader(&tar.Header{Name: blobPrefix + name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	found, _, err := blob.Hash(io.TeeReader(f, archive))
	if err == nil && found != name {
		err = fmt.Errorf("%w; forget the job that has it, or remove %s", blob.ErrMismatch, f.Name())
	}
	return err
}
