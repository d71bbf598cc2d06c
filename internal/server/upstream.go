package server

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/cut"
	"sheaf/internal/disk"
	"sheaf/internal/files"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// This file makes the outputs of jobs the inputs of those that wait for them. A whole job's become a
// list of inputs, so that workers cache them and pass them on. A single task's have one taker, and go
// to it as they are.

// supplyPause is the time between tries while the disk is full, or a cluster refuses to store.
const supplyPause = 5 * time.Second

// supply gathers the outputs of the whole jobs that one has waited for, and lets it go on.
func (g *grid) supply(id int64, job *spec.Job) {
	for {
		err := g.trySupply(id, job)
		if refusal, _ := errors.AsType[*client.Error](err); refusal != nil && refusal.Code == client.CodeMissing {
			continue // a blob that was there already has been removed
		} else if err == nil || errors.Is(err, errStopped) || g.life.Err() != nil {
			return
		} else if !errors.Is(err, errNoSpace) && !disk.Full(err) && !errors.Is(err, blob.ErrUnavailable) && g.history.Flush() == nil {
			fault := "the outputs that it takes cannot be had: " + err.Error()
			_ = g.do(func() error { g.core.Supply(core.Supplied{Job: id, Bulk: job.Run.Bulk, Fault: fault}); return nil }) // or else it is asked again
			return
		}
		g.log.Warn("a job waits for the outputs that it takes", "job", id, "error", err)
		select {
		case <-g.life.Done():
			return
		case <-time.After(supplyPause):
		}
	}
}

func (g *grid) trySupply(id int64, job *spec.Job) error {
	s := &supplier{grid: g, from: map[string]int64{}}
	for _, d := range job.After {
		if d.Outputs && d.For == spec.ForSuccess && !slices.Contains(s.jobs, d.Job) {
			s.jobs = append(s.jobs, d.Job)
			if err := cmp.Or(g.eachOutput(d.Job, s.add), s.closePack()); err != nil {
				return err
			}
		}
	}
	list, err := g.blobs.PutList(func(yield func([]string, error) bool) { yield(spec.EncodeFiles(s.files), nil) })
	if err != nil {
		return err
	}
	g.collecting.RLock()
	defer g.collecting.RUnlock()
	if err := (&call{grid: g, ctx: g.life, grant: trust.Grant{Name: trust.Owner}}).measurer().verify(s.files); err != nil {
		return err
	}
	supplied, more := *job, spec.CommonBulk(s.files, nil)
	supplied.Run.Upstream = list
	profile, err := g.profile(g.life, id, &supplied)
	if err != nil {
		return err
	}
	return g.do(func() error {
		g.core.Supply(core.Supplied{Job: id, List: list, Bulk: spec.Bulk{Cache: job.Run.Bulk.Cache + more.Cache, Disk: job.Run.Bulk.Disk + more.Disk}})
		g.core.Inform(id, profile)
		return nil
	})
}

// eachOutput visits the files that a job has delivered, in task order.
func (g *grid) eachOutput(id int64, visit func(*tar.Header, io.Reader) error) error {
	s := &selection{id: id}
	err := g.read(func() (err error) {
		s.TasksView, err = g.core.Tasks(id)
		return err
	})
	if err != nil {
		return err
	}
	return g.walk(s, s.Succeeded, func(st stretch) error {
		if r := st.accepted(); r != nil {
			return g.readArchive(r.Result.Outputs, visit)
		}
		return nil
	})
}

// supplier stores files as an upload would.
type supplier struct {
	*grid
	jobs  []int64
	files []spec.File
	// from has the job that delivered each path.
	from map[string]int64
	// pack is being filled, with the files at the places packed.
	pack   bytes.Buffer
	packed []int
}

func (s *supplier) add(h *tar.Header, content io.Reader) (err error) {
	file := spec.File{Path: path.Clean(h.Name), Mode: uint32(h.Mode & 0o777), Size: h.Size}
	switch other, twice := s.from[file.Path]; {
	case twice && h.Typeflag == tar.TypeDir:
		return nil
	case twice:
		return fmt.Errorf("%s is delivered twice, by job %d and job %d", file.Path, other, s.jobs[len(s.jobs)-1])
	case len(s.files) == spec.MaxFiles:
		return fmt.Errorf("they are over %d files", spec.MaxFiles)
	case h.Typeflag == tar.TypeDir:
	case h.Size > spec.MaxSegment:
		file.Content, err = s.storeSegments(s.life, content)
	case h.Size >= spec.Notable:
		var data []byte
		if data, err = io.ReadAll(content); err == nil {
			file.Content, err = s.storePiece(s.life, data)
		}
	default:
		if int64(s.pack.Len())+h.Size > cut.Large.Most {
			err = s.closePack()
		}
		file.Offset, s.packed = int64(s.pack.Len()), append(s.packed, len(s.files))
		_, readErr := s.pack.ReadFrom(content)
		err = cmp.Or(err, readErr)
	}
	s.from[file.Path], s.files = s.jobs[len(s.jobs)-1], append(s.files, file)
	if err == nil && file.Size < spec.Notable && cut.Large.Ends(int64(s.pack.Len()), file.Path, file.Size) {
		err = s.closePack()
	}
	return err
}

func (s *supplier) closePack() error {
	if len(s.packed) == 0 {
		return nil
	}
	content, err := s.storePiece(s.life, s.pack.Bytes())
	for _, place := range s.packed {
		s.files[place].Content = content
	}
	s.pack.Reset()
	s.packed = nil
	return err
}

// getUpstream streams the outputs of the single tasks that an attempt's have waited for, as one archive.
func (c *call) getUpstream() error {
	var job *spec.Job
	var tasks []uint32
	parents := map[int64]*spec.Job{}
	var through uint64
	err := c.lookAtAttempt(c.grant.Name, c.attempt(), func(a core.Assigned, _ core.Snapshot) error {
		job, tasks, through = c.core.Spec(a.Job), append([]uint32{a.Task}, a.More...), c.core.LastRecord()
		for _, d := range job.After {
			parents[d.Job] = c.core.Spec(d.Job)
		}
		return nil
	})
	if err != nil {
		return err
	}
	all := tar.NewWriter(c.stream("application/x-tar"))
	for _, d := range job.After {
		parent := parents[d.Job]
		if !d.Outputs || d.For != spec.ForEach || parent == nil {
			continue
		}
		delete(parents, d.Job)
		// They have all succeeded, which is all that a walk needs to know.
		theirs := roaring.New()
		for _, task := range tasks {
			position, _ := parent.Sources.Indices().Position(job.Sources.Indices().At(task))
			theirs.Add(position)
		}
		s := &selection{id: d.Job, TasksView: core.SucceededView(parent, theirs, through)}
		if err := c.walk(s, theirs, func(st stretch) error { return c.passOn(all, parent, st) }); err != nil {
			return err
		}
	}
	return all.Close()
}

// passOn adds one task's outputs to an archive, at the paths that they had in its sandbox.
func (g *grid) passOn(to *tar.Writer, job *spec.Job, st stretch) error {
	index := job.Sources.Indices().At(st.first)
	if st.record == nil {
		return fmt.Errorf("task %d of the job before was taken over from an earlier run, and has no outputs here", index)
	}
	return g.readArchive(st.record.Result.Outputs, func(h *tar.Header, content io.Reader) error {
		if own, under := strings.CutPrefix(h.Name, strconv.FormatInt(index, 10)+"/"); under && h.Uname == files.Prefixed {
			h.Name = own
		}
		return copyEntry(to, h, content)
	})
}
