package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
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
	err = g.read(func() error { workers = present.Workers(g.core.Workers(), g.registry.Members); return nil })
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
	return c.changeWorker("drain", func(name string) error { return c.core.Drain(name, drain) })
}

func (c *call) resume() error { return c.changeWorker("resume", c.core.Resume) }

// changeWorker acts on the member that the path names, and puts that on record.
func (c *call) changeWorker(verb string, change func(name string) error) error {
	name := c.r.PathValue("worker")
	err := c.do(func() error {
		member, joined := c.registry.Members[name]
		if !joined {
			return refusal.New(client.CodeNotFound, "there is no worker %q; `sheaf worker list` lists them", name)
		} else if err := change(name); err != nil {
			return err
		}
		c.audit(c.actor(), "worker."+verb, name, "key "+present.WorkerKey(member))
		return nil
	})
	if errors.Is(err, core.ErrNoWorker) {
		return refusal.New(client.CodeConflict, "the worker %s has never connected, so there is nothing to %s; see `sheaf worker list`", name, verb)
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
	if err == nil {
		err = c.Hold(id)
	}
	if err != nil {
		return err
	}
	return c.reply(map[string]string{"blob": id})
}

// attempt is the one that the path names.
func (c *call) attempt() wire.AttemptID {
	id, _ := strconv.ParseUint(c.r.PathValue("attempt"), 10, 64)
	return wire.AttemptID(id)
}

// lookAtAttempt looks, between rounds, at one of a worker's own attempts.
func (g *grid) lookAtAttempt(worker string, id wire.AttemptID, look func(core.Assigned, core.Snapshot) error) error {
	return g.read(func() error {
		assigned, snapshot, err := g.core.Attempt(worker, id)
		if err != nil {
			return refusal.New(client.CodeNotFound, "%v", err)
		}
		return look(assigned, snapshot)
	})
}

func (c *call) serveFile(file *os.File) error {
	defer file.Close()
	_, err := io.Copy(c.stream("application/octet-stream"), file)
	return err
}

// getSnapshot serves the best snapshot of an attempt's task, which a better one may replace at any
// moment. Opening it may mean fetching it, for which no round waits.
func (c *call) getSnapshot() error {
	for gone := ""; ; {
		var name string
		err := c.lookAtAttempt(c.grant.Name, c.attempt(), func(_ core.Assigned, s core.Snapshot) error { name = s.Blob; return nil })
		if err != nil {
			return err
		}
		file, err := c.blobs.Open(name)
		if err == nil {
			return c.serveFile(file)
		} else if !errors.Is(err, fs.ErrNotExist) || name == gone {
			return fmt.Errorf("the server cannot read it: %w", err)
		}
		gone = name
	}
}

func (c *call) putSnapshot() error {
	var attempt wire.AttemptID
	err := c.lookAtAttempt(c.grant.Name, c.attempt(), func(a core.Assigned, _ core.Snapshot) error {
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
		return refusal.New(client.CodeNotFound, "%v", err)
	} else if err != nil {
		return err
	}
	return c.reply(struct{}{})
}
