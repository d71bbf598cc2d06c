package server

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sheaf/internal/blob"
	"sheaf/internal/bus"
	"sheaf/internal/cluster"
	"sheaf/internal/codec"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/backup"
	"sheaf/internal/server/settings"
	"sheaf/internal/server/store"
)

// rewritten stores a blob of a format's next version, in which no other field is as it was.
func rewritten(t *testing.T, blobs *blob.Store) string {
	name, err := blobs.PutBytes(codec.Marshal(map[int]any{1: 2, 2: "another shape"}))
	check(t, err)
	return name
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	start := func(t *testing.T, dir string) error {
		s, err := Start(t.Context(), Config{Dir: dir, Private: true, Log: quiet})
		if err == nil {
			check(t, s.Close())
		}
		return err
	}
	restore := func(manifest string) func(*testing.T, string, *blob.Store) error {
		return func(t *testing.T, dir string, _ *blob.Store) error {
			var file bytes.Buffer
			archive := tar.NewWriter(&file)
			check(t, archive.WriteHeader(&tar.Header{Name: "sheaf-backup.json", Size: int64(len(manifest))}))
			_, err := io.WriteString(archive, manifest)
			check(t, errors.Join(err, archive.Close()))
			_, err = backup.Restore(t.Context(), dir, &file, backup.Options{}, quiet)
			return err
		}
	}
	file := func(name, content string) func(*testing.T, string, *blob.Store) error {
		return func(t *testing.T, dir string, _ *blob.Store) error {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			return start(t, dir)
		}
	}
	for name, read := range map[string]func(t *testing.T, dir string, blobs *blob.Store) error{
		"settings":            file(settings.File, `{"version": 2, "listen": []}`),
		"seat":                file(cluster.SeatFile, `{"version": 2, "id": []}`),
		"a seat's charter":    file(cluster.SeatFile, `{"version": 1, "charter": {"version": 2, "servers": 3}}`),
		"backup":              restore(`{"version": 2, "checkpoint": []}`),
		"a backup's settings": restore(`{"version": 1, "settings": {"version": 2}}`),
		"charter": func(t *testing.T, _ string, blobs *blob.Store) error {
			data, err := blobs.Read(rewritten(t, blobs))
			check(t, err)
			_, err = cluster.DecodeCharter(data)
			return err
		},
		"audit page": func(t *testing.T, _ string, blobs *blob.Store) error {
			log := audit.Log{Last: 1, Pages: []audit.Page{{Blob: rewritten(t, blobs), Last: 1}}}
			return log.Each(blobs, 0, nil)
		},
		"checkpoint": func(t *testing.T, dir string, blobs *blob.Store) error {
			check(t, store.Found(t.Context(), dir, rewritten(t, blobs), quiet))
			return start(t, dir)
		},
		"commit": func(t *testing.T, dir string, blobs *blob.Store) error {
			data, err := blobs.Read(rewritten(t, blobs))
			check(t, err)
			engine := &bus.Server{KeyOf: func(string) string { return "" }, Log: quiet}
			parts, err := store.Own(t.Context(), dir, false)(engine)
			check(t, err)
			check(t, errors.Join(parts.Journal.Append(t.Context(), data), parts.Journal.Close()))
			engine.Stop()
			return start(t, dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			blobs, err := blob.Open(filepath.Join(dir, store.BlobsDir))
			check(t, err)
			if err := read(t, dir, blobs); err == nil || !strings.Contains(err.Error(), "has format version 2, and this sheaf reads up to 1") {
				t.Errorf("got %v", err)
			}
		})
	}
}
