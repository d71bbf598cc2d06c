package worker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"sheaf/client"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/files"
	"sheaf/internal/proc"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/wait"
)

// A snapshot is a tar archive: "about", then the task's "stdout" and "stderr" so
// far, so that the attempt that finishes has the whole output, and then its files
// under "files/".
const (
	snapshotVersion = 1
	snapshotFile    = "snapshot.tar"
	filesDir        = "files"
)

var logNames = []string{"stdout", "stderr"}

// about is a snapshot's first entry.
type about struct {
	Version int `cbor:"1,keyasint"`
	// Work is the CPU time behind it.
	Work time.Duration `cbor:"2,keyasint"`
}

// saver keeps one attempt's snapshots: the latest on the worker's disk, and a copy
// at the server.
type saver struct {
	w   *Worker
	a   *attempt
	dir string
	box *sandbox
	// inherited is the work behind the snapshot that the attempt started from.
	inherited, work time.Duration
	// saved is the fingerprint of the files as they were last saved or restored.
	saved [sha256.Size]byte
	// marked is the fingerprint of the files when the logs had the sizes in marks.
	marked [sha256.Size]byte
	marks  [2]int64

	pending  chan struct{} // signals a snapshot that the server lacks
	uploaded chan bool
	stop     context.CancelFunc
}

func (w *Worker) newSaver(a *attempt) *saver {
	s := &saver{
		w: w, a: a, dir: filepath.Join(w.snapshots, strconv.FormatUint(uint64(a.id()), 10)),
		pending: make(chan struct{}, 1), uploaded: make(chan bool, 1),
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(w.alive)
	go func() {
		ok := true
		for range s.pending {
			ok = s.upload(ctx)
		}
		s.uploaded <- ok
	}()
	return s
}

func (s *saver) path() string { return filepath.Join(s.dir, snapshotFile) }

func (s *saver) route() string { return attemptPath(s.a.id()) + "/snapshot" }

// find lists the snapshot's files. Those that do not exist yet are left out.
func (s *saver) find() ([]files.Entry, error) {
	finder := files.Finder{Root: s.box.root}
	for _, template := range s.a.Run.Snapshot.Paths {
		err := finder.Add(template.Pattern(s.a.Index, s.a.Values))
		if _, missing := errors.AsType[*files.MissingError](err); err != nil && !missing {
			return nil, err
		}
	}
	return finder.Entries, nil
}

// fingerprint changes when the snapshot's files do.
func (s *saver) fingerprint() [sha256.Size]byte {
	entries, _ := s.find()
	hash := sha256.New()
	for _, e := range entries {
		_, _ = fmt.Fprintf(hash, "%q %d %d\n", e.Path, e.Info.Size(), e.Info.ModTime().UnixNano())
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// mark notes how long the logs are just after the task has saved. What it prints from
// then on it prints again when it goes on from those files, so a snapshot leaves it out.
func (s *saver) mark(fingerprint [sha256.Size]byte) {
	s.marked = fingerprint
	for stream := range s.marks {
		_, s.marks[stream] = s.a.streams[stream].peek(0, 0)
	}
}

// save takes a snapshot if the files have changed. The task must be frozen or gone.
// It returns false, and takes none, if a file is open for writing.
func (s *saver) save(cpu time.Duration) bool {
	entries, err := s.find()
	current := s.fingerprint()
	if err == nil && (current == s.saved || !slices.ContainsFunc(entries, func(e files.Entry) bool { return !e.Info.IsDir() })) {
		return true
	}
	if slices.ContainsFunc(entries, s.open) {
		return false
	}
	if s.marked != current {
		s.mark(current)
	}
	if s.work = max(s.work, s.inherited+cpu); err == nil {
		err = s.write(entries)
	}
	if s.saved = current; err != nil {
		_, _ = fmt.Fprintf(&s.a.streams[stderr], "sheaf: no snapshot was taken: %v\n", err)
		return true
	}
	signal(s.pending)
	return true
}

func (s *saver) open(e files.Entry) bool {
	file, err := files.Open(s.box, e.Path)
	if err != nil {
		return false // packing it says why
	}
	defer file.Close()
	return !e.Info.IsDir() && proc.Writing(file)
}

func (s *saver) write(entries []files.Entry) error {
	err := s.replace(func(w io.Writer) error {
		archive := tar.NewWriter(w)
		data := codec.Marshal(about{snapshotVersion, s.work})
		err := archive.WriteHeader(files.Header("about", 0o600, int64(len(data))))
		if err == nil {
			_, err = archive.Write(data)
		}
		for stream, name := range logNames {
			if err == nil {
				err = s.a.streams[stream].prefix(s.marks[stream]).archive(archive, name)
			}
		}
		if err != nil {
			return err
		}
		return errors.Join(files.Pack(archive, tar.FormatPAX, s.box, entries, filesDir), archive.Close())
	})
	if err != nil {
		return err
	}
	return saveUnfinished(s.dir, unfinished{Assignment: s.a.Assignment, Run: s.a.Run})
}

// replace swaps the snapshot on disk for a new one, once that is whole.
func (s *saver) replace(write func(io.Writer) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(s.dir, ".new-*")
	if err != nil {
		return err
	}
	if err := write(f); err != nil {
		disk.Discard(f)
		return err
	}
	return disk.Commit(f, s.path())
}

func readAbout(archive *tar.Reader) (head about, err error) {
	if _, err = archive.Next(); err == nil {
		err = codec.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(&head)
	}
	if tooNew := codec.CheckVersion("the snapshot", head.Version, snapshotVersion); tooNew != nil {
		return head, tooNew // whether or not its other fields fit
	} else if err != nil {
		return head, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	return head, nil
}

// upload sends the latest snapshot until the server has it or does not want it, and
// returns false if ctx ends first.
func (s *saver) upload(ctx context.Context) bool {
	for {
		// Only the worker's Hello tells a server that had lost it that the attempt lives.
		if s.w.await(ctx, func() bool { return s.w.connected && s.w.state.Linked() }) != nil {
			return false
		}
		err := s.send(ctx)
		_, local := errors.AsType[*fs.PathError](err)
		if err == nil || local || refusal.Code(err) == client.CodeNotFound {
			return true
		}
		if !wait.For(ctx, retryPause) {
			return false
		}
	}
}

func (s *saver) send(ctx context.Context) error {
	f, err := os.Open(s.path())
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	head, err := readAbout(tar.NewReader(f))
	if err != nil {
		return &fs.PathError{Op: "read", Path: f.Name(), Err: err}
	}
	_, err = rest.Call[struct{}](ctx, s.w.api, rest.Request{
		Method: http.MethodPost, Path: s.route(), Body: io.NewSectionReader(f, 0, info.Size()),
		Query: url.Values{"size": {strconv.FormatInt(info.Size(), 10)}, "work": {strconv.FormatInt(int64(head.Work), 10)}},
	})
	return err
}

// finish ends the uploads. If the task is to go on elsewhere, it waits for the last,
// and returns false if the worker shut down first.
func (s *saver) finish(goesOn bool) bool {
	defer s.stop()
	if close(s.pending); !goesOn {
		s.stop()
	}
	return <-s.uploaded || !goesOn || s.w.alive.Err() == nil
}

func (s *saver) remove() { _ = os.RemoveAll(s.dir) } // or else the next start does
