package worker

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"sheaf/internal/files"
	"sheaf/internal/rest"
)

// This file puts a snapshot back into a sandbox.

// download fetches the server's best snapshot.
func (s *saver) download() error {
	return s.w.download(s.a.ctx, rest.Request{Method: http.MethodGet, Path: s.route()}, func(body io.Reader) error {
		return s.replace(func(to io.Writer) error {
			_, err := io.Copy(to, body)
			return err
		})
	})
}

// restore puts the attempt's own snapshot, or else the server's best, into its
// sandbox, and reports whether there was one.
func (s *saver) restore(box *sandbox) (bool, error) {
	s.box = box
	defer func() { s.saved = s.fingerprint() }()
	_, err := os.Stat(s.path())
	if own := err == nil; own {
		signal(s.pending)
	} else if !s.a.Resume {
		return false, nil
	} else if err := s.download(); err != nil {
		return false, fmt.Errorf("fetching the snapshot: %w", err)
	}
	f, err := os.Open(s.path())
	if err != nil {
		return false, err
	}
	defer f.Close()
	archive := tar.NewReader(f)
	head, err := readAbout(archive)
	if err != nil {
		return false, err
	}
	s.inherited = head.Work
	// Inputs at the snapshot's paths are where the task began, and it may have changed or removed them since.
	began, _ := s.find()
	for _, e := range slices.Backward(began) {
		_ = box.root.Remove(e.Path)
	}
	modified := map[string]time.Time{}
	err = files.Each(archive, func(h *tar.Header) error {
		if stream := slices.Index(logNames, h.Name); stream >= 0 {
			_, err := io.Copy(&s.a.streams[stream], archive)
			return err
		}
		name := strings.TrimPrefix(h.Name, filesDir+"/")
		modified[name] = h.ModTime
		return files.Unpack(box.root, name, h, archive)
	})
	return true, cmp.Or(err, keepOrder(box.root, modified))
}

// keepOrder dates files in the order in which they were modified, by which a task may find its latest checkpoint.
// Their true times would make them older than the inputs that they were made from.
func keepOrder(root *os.Root, modified map[string]time.Time) error {
	times := slices.CompactFunc(slices.SortedFunc(maps.Values(modified), time.Time.Compare), time.Time.Equal)
	now := time.Now()
	for name, was := range modified {
		rank, _ := slices.BinarySearchFunc(times, was, time.Time.Compare)
		if err := root.Chtimes(name, time.Time{}, now.Add(time.Duration(rank)*time.Microsecond)); err != nil {
			return err
		}
	}
	return nil
}
