package server

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

const (
	maxKey      = 128
	maxListRows = 100_000_000
	// maxListLine allows for a row whose every byte is escaped.
	maxListLine = 8 * spec.MaxItemBytes
)

func (c *call) submit() error {
	var request client.JobSpec
	if err := c.decode(&request); err != nil {
		return err
	}
	key := c.r.Header.Get("Idempotency-Key")
	if len(key) > maxKey {
		return refuse(client.CodeInvalid, "the Idempotency-Key is longer than %d bytes", maxKey)
	}
	job, warnings, err := c.buildJob(&request)
	if err != nil {
		return err
	}
	var done *roaring.Bitmap
	if request.Resume != 0 {
		if done, err = c.doneIn(request.Resume, job); err != nil {
			return err
		}
	}
	var id int64
	err = c.do(func() (err error) {
		// A repeat is answered even on a full disk: its job has been accepted.
		if earlier, repeated := c.core.Submitted(job.Owner, key); !repeated {
			if err := c.server.checkSpace(lowSpace); err != nil {
				return err
			}
		} else if !sameEncoding(c.core.Spec(earlier), job) {
			return refuse(client.CodeConflict, "that Idempotency-Key was used for job %d, which is another job", earlier)
		}
		id, err = c.core.Submit(job, key, done)
		return invalid(err)
	})
	if err != nil {
		return err
	}
	status, err := c.status(id)
	if err != nil {
		return err
	}
	status.Warnings = warnings
	return c.reply(status)
}

func plain(texts []client.Text) []string {
	var out []string
	for _, t := range texts {
		out = append(out, string(t))
	}
	return out
}

// absolute knows the paths of every platform, since the server's may not be the
// submitter's.
var absolute = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`)

// buildJob turns a request into a job, with its defaults filled in.
func (c *call) buildJob(r *client.JobSpec) (job *spec.Job, warnings []string, err error) {
	if r.Sandbox == (r.Dir != "") || r.Dir != "" && !absolute.MatchString(string(r.Dir)) {
		return nil, nil, refuse(client.CodeInvalid, "a job needs either an absolute dir or sandbox, and not both")
	}
	job = &spec.Job{
		Name: r.Name, Owner: c.grant.Name, Host: r.Host, Typed: plain(r.Command), Shell: r.Shell,
		Priority: r.Priority, Retries: r.Retries, MaxFailures: r.MaxFailures, MaxRunning: r.MaxRunning,
		Require: r.Require, Prefer: r.Prefer, Policy: cmp.Or(r.Policy, policy.Default), OnLost: cmp.Or(spec.OnLost(r.OnLost), spec.Rerun),
		Run: spec.Run{
			Env: plain(r.Env), Dir: string(r.Dir), TimeLimit: r.TimeLimit.Duration(), MaxOutput: cmp.Or(r.MaxOutput, spec.DefaultMaxOutput),
			Needs: policy.Resources{CPUs: cmp.Or(r.CPUs, 1), Memory: r.Memory, GPUs: r.GPUs},
		},
	}
	for _, source := range r.Sources[:min(len(r.Sources), spec.MaxSources+1)] {
		s, err := c.buildSource(source)
		if err != nil {
			return nil, nil, err
		}
		job.Sources = append(job.Sources, s)
	}
	if err := job.Validate(); err != nil {
		return nil, nil, invalid(err)
	}
	job.Run.Command, warnings, err = spec.Compile(job.Typed, job.Shell, job.Sources)
	return job, warnings, invalid(err)
}

func (c *call) buildSource(r client.Source) (spec.Source, error) {
	s, columns := spec.Source{Names: plain(r.Names), Values: plain(r.Values), List: r.List}, 1
	switch {
	case r.Range != "" && r.List != "" || r.Values != nil && r.Range+r.List != "":
		return s, refuse(client.CodeInvalid, "a source has one of range, values and list")
	case r.Range != "":
		parsed, err := spec.ParseRange(r.Range)
		if err != nil {
			return s, invalid(err)
		}
		s.Range = &parsed
	case r.List != "":
		list, err := c.blobs.OpenList(r.List)
		if errors.Is(err, fs.ErrNotExist) {
			return s, refuse(client.CodeInvalid, "there is no list %q", r.List)
		} else if err != nil {
			return s, invalid(err)
		}
		defer list.Close()
		s.Rows, columns = list.Rows, max(list.Columns, 1)
	}
	if max(len(s.Names), 1) != columns {
		return s, refuse(client.CodeInvalid, "a source has %d names for %d columns", len(s.Names), columns)
	}
	return s, nil
}

// uploadList stores a JSON array of values on each line.
func (c *call) uploadList() error {
	if err := c.server.checkSpace(lowSpace); err != nil {
		return err
	}
	lines := bufio.NewScanner(c.r.Body)
	lines.Buffer(nil, maxListLine)
	id, err := c.blobs.PutList(func(yield func([]string, error) bool) {
		for line, width := 1, 0; lines.Scan(); line++ {
			row, err := parseRow(lines.Bytes(), width)
			if line > maxListRows {
				err = fmt.Errorf("a list can have %d rows", maxListRows)
			}
			if err != nil {
				err = refuse(client.CodeInvalid, "row %d: %v", line, err)
			}
			if width = len(row); !yield(row, err) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, refuse(client.CodeInvalid, "reading the list: %v", err))
		}
	})
	if err != nil {
		return err
	}
	return c.reply(map[string]string{"list": id})
}

func parseRow(line []byte, width int) ([]string, error) {
	var texts []client.Text
	if err := json.Unmarshal(line, &texts); err != nil {
		return nil, err
	}
	if len(texts) == 0 || width > 0 && len(texts) != width {
		return nil, fmt.Errorf("it has %d values, and every row needs %d", len(texts), max(width, 1))
	}
	row := plain(texts)
	return row, spec.CheckRow(row)
}

var proofFile = regexp.MustCompile(`^` + regexp.QuoteMeta(wire.ProofPrefix) + `[A-Za-z0-9]{16,64}$`)

// prove asks the workers that lack a job's directory whether they see a file that
// the submitter has just made there.
func (c *call) prove() error {
	var request struct {
		File string `json:"file"`
	}
	id, job, err := c.job()
	if err = cmp.Or(err, c.decode(&request)); err != nil {
		return err
	}
	if !proofFile.MatchString(request.File) {
		return refuse(client.CodeInvalid, "the file must be named %s and 16 to 64 random letters", wire.ProofPrefix)
	}
	status, err := c.status(id)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	var sharing []string
	for _, worker := range status.Unshared {
		wg.Go(func() {
			answer := c.ask(c.ctx, worker, wire.Question{Proof: strings.TrimSuffix(job.Run.Dir, "/") + "/" + request.File})
			if answer != nil && answer.Seen {
				mu.Lock()
				defer mu.Unlock()
				sharing = append(sharing, worker)
			}
		})
	}
	wg.Wait()
	if err := c.do(func() error { return c.core.Share(id, sharing) }); err != nil {
		return err
	}
	return c.showJob()
}
