// Package backup writes and reads the archive of a grid, and makes a server's directory from one.
package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/server/settings"
)

// A backup is a tar archive: a manifest, a file for each blob, and an end that counts those.
const (
	version      = 1
	manifestName = "sheaf-backup.json"
	blobPrefix   = "blobs/"
	endName      = "end.json"
	// maxManifest leaves room for the largest configuration file.
	maxManifest = 8 << 20
)

// Manifest is the first file of a backup.
type Manifest struct {
	Version int       `json:"version"`
	Made    time.Time `json:"made"`
	// Checkpoint names the blob that has the grid's state.
	Checkpoint string            `json:"checkpoint"`
	Settings   settings.Settings `json:"settings"`
	Config     []byte            `json:"config,omitempty"`
	// Addresses are those of all the grid's servers.
	Addresses []string `json:"addresses"`
}

// Is reports whether a file begins as a backup does.
func Is(file io.Reader) bool {
	h, err := tar.NewReader(file).Next()
	return err == nil && h.Name == manifestName
}

type ending struct {
	Blobs int `json:"blobs"`
}

// Write archives some blobs, one of which is the manifest's checkpoint. It sets the manifest's version.
func Write(w io.Writer, m Manifest, hold *blob.Hold, names []string) error {
	archive := tar.NewWriter(w)
	m.Version = version
	if err := addJSON(archive, manifestName, m); err != nil {
		return err
	}
	for _, name := range names {
		if err := addBlob(archive, hold, name); err != nil {
			return fmt.Errorf("the blob %s: %w", name, err)
		}
	}
	return errors.Join(addJSON(archive, endName, ending{len(names)}), archive.Close())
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

// BadError is what is wrong with a file that should be a backup.
type BadError struct{ error }

func unpack(ctx context.Context, archive *tar.Reader, blobs *blob.Store) (m Manifest, err error) {
	if h, err := archive.Next(); err != nil || h.Name != manifestName {
		return m, BadError{errors.New("it is not a backup from `sheaf server backup`; if it was compressed, expand it first")}
	}
	err = json.NewDecoder(io.LimitReader(archive, maxManifest)).Decode(&m)
	if err = cmp.Or(codec.CheckVersion("it", m.Version, version), m.Settings.CheckVersion(), err); err != nil {
		return m, BadError{err}
	}
	for count := 0; ctx.Err() == nil; count++ {
		h, err := archive.Next()
		if err != nil {
			return m, BadError{fmt.Errorf("it is cut short or damaged after %d blobs", count)}
		} else if h.Name == endName {
			var end ending
			if err := json.NewDecoder(io.LimitReader(archive, maxManifest)).Decode(&end); err != nil || end.Blobs != count {
				return m, BadError{errors.New("it is damaged: it does not have all the blobs that it counts")}
			}
			return m, nil
		}
		name := strings.TrimPrefix(h.Name, blobPrefix)
		if !blob.IsName(name) {
			return m, BadError{fmt.Errorf("it has a file %q, which no backup has", h.Name)}
		}
		err = blobs.PutAs(name, func(w io.Writer) error { _, err := io.Copy(w, archive); return err })
		if errors.Is(err, blob.ErrMismatch) || errors.Is(err, io.ErrUnexpectedEOF) {
			return m, BadError{fmt.Errorf("it is cut short or damaged in %s", h.Name)}
		} else if err != nil {
			return m, err
		}
	}
	return m, ctx.Err()
}
