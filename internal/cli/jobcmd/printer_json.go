package jobcmd

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"sheaf/client"
	"sheaf/internal/console"
)

// taskResult is what run prints with --json.
type taskResult struct {
	Job int64 `json:"job"`
	// Name is the job's.
	Name string `json:"name,omitempty"`
	client.Task
	Stdout client.Text `json:"stdout"`
	Stderr client.Text `json:"stderr"`
}

// jsonPrinter prints an object for each task of a job. It takes whole output, which it holds until its task ends.
type jsonPrinter struct {
	*app
	name string
	held map[int64]*[2][]byte
	// unsuccessful has the tasks that were printed as failed or cancelled.
	unsuccessful roaring64.Bitmap
}

func (p *jsonPrinter) output(o *client.Output) error {
	if p.held[o.Index] == nil {
		p.held[o.Index] = &[2][]byte{}
	}
	to := &p.held[o.Index][streamOf(o)]
	*to = append(*to, o.Data...)
	return nil
}

func (p *jsonPrinter) end(job int64, task *client.Task) error {
	result := taskResult{Job: job, Name: p.name, Task: *task}
	if held := p.held[task.Index]; held != nil {
		result.Stdout, result.Stderr = client.Text(held[console.Stdout]), client.Text(held[console.Stderr])
		delete(p.held, task.Index)
	}
	if !task.State.Ended() { // it will be tried again
		return nil
	} else if task.State != client.Succeeded {
		p.unsuccessful.Add(uint64(task.Index))
	}
	return p.PrintJSON(result)
}

// endRest prints the tasks that ended without an attempt to end them, of which a watch says nothing.
func (p *jsonPrinter) endRest(ctx context.Context, c *client.Client, job int64) error {
	for _, state := range []client.State{client.Failed, client.Cancelled} {
		for task, err := range c.Tasks(ctx, job, client.TasksOptions{State: state, Singly: true}) {
			if err == nil && !p.unsuccessful.Contains(uint64(task.Index)) {
				err = p.PrintJSON(taskResult{Job: job, Name: p.name, Task: task})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
