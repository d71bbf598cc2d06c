package server

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/spec"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// submitter has a directory of files, and a client whose traffic is counted.
type submitter struct {
	*fixture
	client *client.Client
	dir    string
	files  map[string][]byte
	// remote makes its connections, which stay on loopback, claim to leave the machine.
	remote bool
	// written counts what the client sends. A connection breaks when that passes breakAt.
	written, breakAt atomic.Int64
	// watch is called with each report of progress, and last is the latest.
	watch func(client.Progress)
	last  client.Progress
}

func (f *fixture) submitter(remote bool) *submitter {
	s := &submitter{fixture: f, dir: f.TempDir(), files: map[string][]byte{}, remote: remote}
	token := f.parse(f.owner)
	var err error
	s.client, err = client.New(f.owner, client.WithDialer(func(ctx context.Context) (net.Conn, error) {
		conn, err := token.Dial(ctx, "http/1.1")
		return metered{conn, s}, err
	}))
	check(f, err)
	f.Cleanup(s.client.Close)
	return s
}

type metered struct {
	net.Conn
	s *submitter
}

func (m metered) Write(p []byte) (int, error) {
	written := m.s.written.Add(int64(len(p)))
	if at := m.s.breakAt.Load(); at > 0 && written > at && m.s.breakAt.CompareAndSwap(at, 0) {
		_ = m.Close()
	}
	return m.Conn.Write(p)
}

func (m metered) RemoteAddr() net.Addr {
	if m.s.remote {
		return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
	}
	return m.Conn.RemoteAddr()
}

func (s *submitter) path(name string) string { return filepath.Join(s.dir, name) }

func (s *submitter) write(name string, data []byte) {
	check(s, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	check(s, os.WriteFile(s.path(name), data, 0o600))
	s.files[name] = data
}

// writeSmall writes files of 0 to 8 KiB, numbered from 1.
func (s *submitter) writeSmall(dir string, n int) {
	data, sizes := noise(dir[0], n+8<<10), rand.New(rand.NewPCG(1, 2))
	for i := range n {
		s.write(fmt.Sprint(dir, "/", i+1), data[i:][:sizes.IntN(8<<10)])
	}
}

func (s *submitter) follow(p client.Progress) {
	if s.last = p; s.watch != nil {
		s.watch(p)
	}
}

func (s *submitter) try(ctx context.Context, job client.JobSpec) (*client.Job, error) {
	s.written.Store(0)
	s.last = client.Progress{}
	job.Command, job.Dir, job.Progress = client.Texts("true"), client.Text(s.dir), s.follow
	return s.client.Submit(ctx, job)
}

func withInputs(inputs ...string) client.JobSpec {
	return client.JobSpec{Inputs: client.Texts(inputs...)}
}

// submit returns a job as it is stored, with its id.
func (s *submitter) submit(request client.JobSpec) (job *spec.Job, id int64) {
	s.Helper()
	submitted, err := s.try(s.Context(), request)
	check(s, err)
	return s.specOf(submitted.ID), submitted.ID
}

// send submits inputs, checks what is stored, and returns their files.
func (s *submitter) send(inputs ...string) []spec.File {
	s.Helper()
	job, _ := s.submit(withInputs(inputs...))
	return s.wantStored(job.Run.Inputs, 0, s.files)
}

func (s *submitter) wantWritten(what string, most int64) {
	s.Helper()
	if written := s.written.Load(); written > most {
		s.Errorf("%s sent %d bytes, want at most %d", what, written, most)
	}
}

func (f *fixture) specOf(id int64) (job *spec.Job) {
	g := f.grid()
	check(f, g.Read(func() error { job = g.Core.Spec(id); return nil }))
	return job
}

// bytesOf puts a content together as a worker would.
func (f *fixture) bytesOf(c spec.Content) (data []byte) {
	f.Helper()
	blobs, segments := f.grid().Blobs, []blob.Segment{{Blob: c.Blob, Size: c.Size}}
	if c.Segments > 0 {
		list, err := blobs.OpenList(c.Blob)
		check(f, err)
		defer list.Close()
		segments, err = list.Segments()
		check(f, err)
	}
	for _, s := range segments {
		part, err := blobs.Read(s.Blob)
		check(f, err)
		if s.Offset != int64(len(data)) || s.Size != int64(len(part)) || s.Size > spec.MaxSegment {
			f.Fatalf("the segment %+v has %d bytes, and follows %d", s, len(part), len(data))
		}
		data = append(data, part...)
	}
	if len(segments) != c.Pieces() || int64(len(data)) != c.Size {
		f.Fatalf("%+v has %d bytes in %d segments", c, len(data), len(segments))
	}
	return data
}

// wantStored checks each file in a row of a list against its content by path, and returns the files.
func (f *fixture) wantStored(list string, row int64, want map[string][]byte) (found []spec.File) {
	f.Helper()
	cells, err := f.grid().Contents.Row(list, row)
	check(f, err)
	files, err := spec.DecodeFiles(cells)
	check(f, err)
	contents := map[string][]byte{}
	for _, c := range spec.Contents(files) {
		contents[c.Blob] = f.bytesOf(c)
	}
	for _, file := range files {
		if data, ok := want[file.Path]; ok == file.IsDir() || !bytes.Equal(contents[file.Content.Blob][file.Offset:][:file.Size], data) {
			f.Fatalf("%s is not stored as it was sent", file.Path)
		} else if ok {
			found = append(found, file)
		}
	}
	return found
}

// storedBytes is the size of all blobs but the checkpoint.
func (f *fixture) storedBytes() (size int64) {
	g := f.grid()
	check(f, g.Read(func() error {
		for id := range g.Blobs.All() {
			if info, err := g.Blobs.Stat(id); err == nil && id != g.LastCheckpoint() && !slices.Contains(g.Ledger.Blobs(), id) {
				size += info.Size()
			}
		}
		return nil
	}))
	return size
}

func wantEqual[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
