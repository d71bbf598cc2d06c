package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file has the routes about workers, and those that workers use.

func (c *call) listWorkers() error {
	workers, err := c.workers()
	if err != nil {
		return err
	}
	return replyLines(c, workers)
}

func (g *grid) workers() (workers []client.Worker, err error) {
	err = g.read(func() error {
		for _, w := range g.core.Workers() {
			workers = append(workers, presentWorker(w))
		}
		return nil
	})
	return workers, err
}

func (c *call) drain() error {
	var request client.DrainOptions
	if err := c.decode(&request); err != nil {
		return err
	}
	drain := core.DrainGently
	if request.Now {
		drain = core.DrainNow
	}
	return c.changeWorker(func(name string) error { return c.core.Drain(name, drain) })
}

func (c *call) resume() error { return c.changeWorker(c.core.Resume) }

func (c *call) changeWorker(change func(name string) error) error {
	if err := c.needOwner("drain or resume workers"); err != nil {
		return err
	}
	name := c.r.PathValue("worker")
	err := c.do(func() error { return change(name) })
	if errors.Is(err, core.ErrNoWorker) {
		return refuse(client.CodeNotFound, "there is no worker %q; `sheaf worker list` lists them", name)
	} else if err != nil {
		return err
	}
	workers, err := c.workers()
	if err != nil {
		return err
	}
	return c.reply(workers[slices.IndexFunc(workers, func(w client.Worker) bool { return w.Name == name })])
}

// uploadBlob stores a worker's packed logs and outputs.
func (c *call) uploadBlob() error {
	_, write, err := c.body()
	if err != nil {
		return err
	}
	id, err := c.blobs.Put(write)
	if err != nil {
		return err
	}
	return c.reply(map[string]string{"blob": id})
}

// withAttempt looks, between rounds, at the caller's own attempt that the path names.
func (c *call) withAttempt(look func(core.Assigned, core.Snapshot) error) error {
	id, _ := strconv.ParseUint(c.r.PathValue("attempt"), 10, 64)
	return c.read(func() error {
		assigned, snapshot, err := c.core.Attempt(c.grant.Name, wire.AttemptID(id))
		if err != nil {
			return refuse(client.CodeNotFound, "%v", err)
		}
		return look(assigned, snapshot)
	})
}

func (c *call) serveFile(file *os.File) error {
	defer file.Close()
	_, err := io.Copy(c.stream("application/octet-stream"), file)
	return err
}

// getInput serves a blob to a worker whose attempt needs it.
func (c *call) getInput() error {
	var job *spec.Job
	var task uint32
	err := c.withAttempt(func(a core.Assigned, _ core.Snapshot) error {
		job, task = c.core.Spec(a.Job), a.Task
		return nil
	})
	if err != nil {
		return err
	}
	id := c.r.PathValue("blob")
	own, err := c.taskInputs(job, task)
	needed := id == job.Run.Inputs || slices.ContainsFunc(own, func(f spec.File) bool { return f.Content.Blob == id })
	if err == nil && !needed && job.Run.Inputs != "" {
		needed, err = c.common.has(c.grid, job.Run.Inputs, id)
	}
	if err != nil {
		return err
	}
	if !needed {
		return refuse(client.CodeForbidden, "the attempt has no such input")
	}
	file, err := c.blobs.Open(id)
	if err != nil {
		return fmt.Errorf("the server cannot read it: %w", err)
	}
	return c.serveFile(file)
}

// commonInputs remembers the blobs in the lists that running jobs' tasks all get.
type commonInputs struct {
	mu    sync.Mutex
	lists map[string]map[string]bool
}

func (i *commonInputs) has(g *grid, list, id string) (bool, error) {
	const remembered = 32
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.lists[list] == nil {
		blobs := map[string]bool{}
		if _, err := g.eachInput(list, func(f spec.File) error { blobs[f.Content.Blob] = true; return nil }); err != nil {
			return false, err
		}
		if i.lists == nil || len(i.lists) == remembered {
			i.lists = map[string]map[string]bool{}
		}
		i.lists[list] = blobs
	}
	return i.lists[list][id], nil
}

// getSnapshot serves the best snapshot of an attempt's task. It is opened between
// rounds, because a better one may replace it at any moment.
func (c *call) getSnapshot() error {
	var file *os.File
	err := c.withAttempt(func(_ core.Assigned, s core.Snapshot) (err error) {
		if file, err = c.blobs.Open(s.Blob); err != nil {
			return fmt.Errorf("the server cannot read it: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.serveFile(file)
}

func (c *call) putSnapshot() error {
	var attempt wire.AttemptID
	err := c.withAttempt(func(a core.Assigned, _ core.Snapshot) error {
		attempt = a.Attempt
		return nil
	})
	if err != nil {
		return err
	}
	work, err := c.number("work", 0)
	if err != nil {
		return err
	}
	size, write, err := c.body()
	if err != nil {
		return err
	}
	// Random bytes after the archive make the blob this upload's own, whatever the
	// worker sends, so that deleting it can never harm another.
	id, err := c.blobs.Put(func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		_, err := io.WriteString(w, rand.Text())
		return err
	})
	if err != nil {
		return err
	}
	err = c.do(func() error {
		return c.core.Save(c.grant.Name, attempt, core.Snapshot{Blob: id, Size: size, Work: time.Duration(max(work, 0))})
	})
	if errors.Is(err, core.ErrNoAttempt) {
		return refuse(client.CodeNotFound, "%v", err)
	} else if err != nil {
		return err
	}
	return c.reply(struct{}{})
}
