package jobcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"sheaf/client"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
)

const (
	receiptsVersion = 1
	// everyTask stands for all of a job's tasks.
	everyTask = -1
)

// receipts records, for --resume, whose output has reached the user. A run can end
// between a task's success and the printing of its output, and the next run then owes
// that output. A nil receipts does nothing.
//
// The file has the version on its first line, and then "JOB INDEX" on each.
type receipts struct {
	path    string
	file    *os.File
	current int64
	earlier []int64
	// owed is what earlier runs did not deliver, by index.
	owed     []taskRef
	unsigned []byte
}

type taskRef struct{ job, index int64 }

func openReceipts(ctx context.Context, c *client.Client, dir string, current int64) (*receipts, error) {
	r := &receipts{path: filepath.Join(dir, "delivered"), current: current}
	signed, whole, err := r.read()
	if err != nil {
		return nil, err
	}
	jobs, err := c.Jobs(ctx, client.JobsOptions{Ended: -1})
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if job.ID == current {
			continue
		}
		if r.earlier = append(r.earlier, job.ID); whole[job.ID] {
			continue
		}
		for task, err := range c.Tasks(ctx, job.ID, client.TasksOptions{State: client.Succeeded}) {
			if err != nil {
				return nil, err
			}
			if task.Attempts > 0 && (signed[job.ID] == nil || !signed[job.ID].Contains(uint64(task.Index))) {
				r.owed = append(r.owed, taskRef{job.ID, task.Index})
			}
		}
	}
	slices.SortStableFunc(r.owed, func(a, b taskRef) int { return cmp.Compare(a.index, b.index) })
	r.file, err = os.OpenFile(r.path, os.O_WRONLY|os.O_APPEND, 0)
	return r, err
}

// read returns the receipts so far, and leaves the file ending in a whole line.
func (r *receipts) read() (signed map[int64]*roaring64.Bitmap, whole map[int64]bool, err error) {
	data, err := os.ReadFile(r.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	text := string(data)
	if text = text[:strings.LastIndexByte(text, '\n')+1]; text == "" {
		text = fmt.Sprintln(receiptsVersion)
	}
	first, rest, _ := strings.Cut(text, "\n")
	version, _ := strconv.Atoi(first)
	if err := codec.CheckVersion(r.path, version, receiptsVersion); err != nil {
		return nil, nil, err
	}
	signed, whole = map[int64]*roaring64.Bitmap{}, map[int64]bool{}
	for line := range strings.Lines(rest) {
		jobText, indexText, _ := strings.Cut(strings.TrimSpace(line), " ")
		job, _ := strconv.ParseInt(jobText, 10, 64)
		if index, err := strconv.ParseInt(indexText, 10, 64); index == everyTask {
			whole[job] = true
		} else if err == nil {
			if signed[job] == nil {
				signed[job] = roaring64.New()
			}
			signed[job].Add(uint64(index))
		}
	}
	if text != string(data) {
		return signed, whole, disk.WriteFile(r.path, []byte(text))
	}
	return signed, whole, nil
}

// add notes a task whose output has been written, but perhaps not flushed.
func (r *receipts) add(job int64, task *client.Task) {
	if r != nil && task.State == client.Succeeded {
		r.unsigned = fmt.Appendln(r.unsigned, job, task.Index)
	}
}

// sign records the tasks that were added, whose output is now out.
func (r *receipts) sign() error {
	if r == nil || len(r.unsigned) == 0 {
		return nil
	}
	_, err := r.file.Write(r.unsigned)
	r.unsigned = r.unsigned[:0]
	return err
}

// finish notes that nothing is owed, and frees the earlier runs' space.
func (r *receipts) finish(ctx context.Context, c *client.Client) error {
	if r == nil {
		return nil
	}
	for _, job := range r.earlier {
		if _, err := c.Forget(ctx, job); err != nil {
			return err
		}
	}
	r.close()
	return disk.WriteFile(r.path, fmt.Appendln(fmt.Appendln(nil, receiptsVersion), r.current, everyTask))
}

func (r *receipts) close() { _ = r.file.Close() } // it was not buffered

// catchUp delivers what earlier runs owe and is due before an event: all of it or,
// in task order, what comes before the event's task.
func (f *follower) catchUp(ctx context.Context, e client.Event) error {
	const perRequest = 2000
	r, before := f.receipts, int64(math.MaxInt64)
	switch {
	case r == nil || len(r.owed) == 0:
		return nil
	case !f.options.Ordered || e.Done:
	case e.Output != nil:
		before = e.Output.Index
	case e.Task != nil:
		before = e.Task.Index
	default:
		return nil
	}
	for len(r.owed) > 0 && r.owed[0].index < before {
		job, tasks := r.owed[0].job, []string{}
		for len(r.owed) > 0 && r.owed[0].index < before && r.owed[0].job == job && len(tasks) < perRequest {
			tasks, r.owed = append(tasks, strconv.FormatInt(r.owed[0].index, 10)), r.owed[1:]
		}
		if err := f.settle(ctx, f.target.job); err != nil {
			return err
		}
		if err := f.redeliver(ctx, job, strings.Join(tasks, ",")); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) redeliver(ctx context.Context, job int64, tasks string) error {
	if f.delivery != nil {
		if _, err := f.client.Fetch(ctx, job, client.FetchOptions{Tasks: tasks, Into: f.delivery.into}); err != nil {
			return err
		}
	}
	for event, err := range f.client.Watch(ctx, job, client.WatchOptions{Tasks: tasks, Output: client.WholeOutput, Ordered: true}) {
		if err == nil && event.Output != nil {
			err = f.printer.output(event.Output)
		} else if err == nil && event.Task != nil {
			err = f.printer.end(job, event.Task)
			f.receipts.add(job, event.Task)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
