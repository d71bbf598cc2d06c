package jobcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"sheaf/client"
	"sheaf/internal/console"
)

// follower watches a job on behalf of run, wait and logs.
type follower struct {
	*app
	client  *client.Client
	target  target
	options client.WatchOptions
	// printer is nil if no output is wanted.
	printer printer
	// delivery is nil if no files are.
	delivery *delivery
	// receipts is nil unless the run can be resumed.
	receipts *receipts
	// printed is the draft's.
	printed *roaring64.Bitmap
	// holdOn is the job's --hold-on, if this command submitted it.
	holdOn []int
	quiet  bool
	// private is set if the job's id will mean nothing once this command ends.
	private bool
	// member is nil unless the job is followed beside others.
	member *member

	obstacle     bool // it has been reported
	halted       bool // tasks that --hold-on holds have been reported
	disconnected atomic.Bool
	unstartable  bool // a command that cannot start has been reported
	stuck        atomic.Bool
}

// follow returns the job's last status. It returns soon after ctx ends, even if
// whoever reads the output has stopped reading.
func (f *follower) follow(ctx context.Context) (*client.Job, error) {
	var last *client.Job
	done := make(chan error, 1)
	go func() {
		bar := startProgress(f.Console, f.quiet || f.member != nil)
		err := f.watch(ctx, bar, &last)
		f.member.pass()
		bar.stop()
		// What was printed before an interruption is not to be printed again.
		err = cmp.Or(err, f.settle(ctx, f.target.job))
		done <- err
	}()
	select {
	case err := <-done:
		return last, err
	case <-ctx.Done():
	}
	select {
	case <-done: //nolint:errcheck // the interruption is the error
	case <-time.After(time.Second):
		f.stuck.Store(true)
	}
	return nil, ctx.Err()
}

// lastWords is note for when the console may be stuck in a write.
func (f *follower) lastWords(format string, args ...any) {
	if f.stuck.Load() {
		_, _ = fmt.Fprintf(os.Stderr, "sheaf: %s\n", fmt.Sprintf(format, args...))
	} else {
		f.Note(format, args...)
	}
}

func (f *follower) watch(ctx context.Context, bar *progress, last **client.Job) error {
	f.options.Tasks = f.target.tasks
	away := false
	for event, err := range f.client.Watch(ctx, f.target.job, f.options) {
		if err == nil {
			err = f.catchUp(ctx, event)
		}
		switch {
		case err != nil:
		case event.Disconnected != nil:
			if !f.outage().Swap(true) {
				f.Warn("%v; waiting for it to come back", event.Disconnected)
			}
			away = true
		case event.Output != nil && f.repeats(event.Output.Index):
		case event.Output != nil:
			f.member.speak()
			if err = f.printer.output(event.Output); f.options.Output == client.LiveOutput {
				f.member.pass()
			}
		case event.Task != nil:
			f.member.speak()
			if !f.repeats(event.Task.Index) {
				err = f.printer.end(f.target.job, event.Task)
			}
			f.member.pass()
			f.remarkOnTask(event.Task, *last)
			if f.printed != nil && event.Task.State == client.Succeeded {
				f.printed.Add(uint64(event.Task.Index))
			}
			f.delivery.add(event.Task)
			f.receipts.add(f.target.job, event.Task)
		case event.Job != nil:
			*last = event.Job
			if away && f.outage().Swap(false) {
				f.Note("the server is back")
			}
			away = false
			f.remarkOnJob(event.Job)
			err = f.settle(ctx, event.Job.ID)
			bar.update(event.Job, "")
			f.member.update(event.Job)
		}
		if err != nil {
			return err
		}
	}
	if p, ok := f.printer.(*jsonPrinter); ok && (*last).State != client.Succeeded {
		if f.printed != nil {
			p.unsuccessful.Or(f.printed) // they have been printed at another provider
		}
		f.member.speak()
		if err := p.endRest(ctx, f.client, f.target.job); err != nil {
			return err
		}
	}
	return f.receipts.finish(ctx, f.client)
}

// repeats reports whether a task has already succeeded, and been printed, at another provider.
func (f *follower) repeats(index int64) bool {
	return f.printed != nil && f.printed.Contains(uint64(index))
}

// settle completes the delivery of the tasks that have been printed.
func (f *follower) settle(ctx context.Context, job int64) error {
	if err := cmp.Or(f.Flush(), f.delivery.fetch(ctx, f.client, job)); err != nil {
		return err
	}
	return f.receipts.sign()
}

// outage is set while the user has been told that the server is away.
func (f *follower) outage() *atomic.Bool {
	if f.member != nil {
		return &f.member.workflow.disconnected
	}
	return &f.disconnected
}

func (f *follower) remarkOnJob(job *client.Job) {
	if job.Obstacle != nil && !f.obstacle && f.member.isNews(job.Obstacle) {
		f.warnOfObstacle(job)
	}
	if job.Halted > 0 && !f.halted && f.holdOn != nil {
		f.Warn("job %d waits, because --hold-on holds a task: see `sheaf tasks %[1]d --state held%s`, and go on with `sheaf release %[1]d%[2]s`", job.ID, f.GridFlag())
	}
	f.obstacle, f.halted = job.Obstacle != nil, job.Halted > 0
}

// remarkOnTask says at once what would otherwise be puzzling until the summary.
func (f *follower) remarkOnTask(task *client.Task, job *client.Job) {
	const soonOver = 1000 // tasks that fail at once
	which := "task"
	if f.member != nil {
		which = job.Name + ": task"
	}
	switch {
	case f.quiet:
	case f.holdOn != nil && (task.Outcome == client.OutcomeNotStarted || task.ExitCode != nil && slices.Contains(f.holdOn, *task.ExitCode)):
		// It is held, and not tried again, which remarkOnJob says.
	case task.State == client.Waiting && task.Outcome == client.OutcomeEvicted && f.options.Output == client.LiveOutput:
		f.Note("%s %d is moving from %s: %s", which, task.Index, task.Worker, console.Inert(task.Error))
	case task.State == client.Waiting && f.options.Output == client.LiveOutput:
		f.Note("%s %d, attempt %d on %s: %s; trying again", which, task.Index, task.Attempts, task.Worker, console.Inert(task.Error))
	case task.State == client.Failed && task.Outcome == client.OutcomeNotStarted && job.Tasks.Waiting > soonOver && !f.unstartable:
		f.unstartable = true
		f.Warn("%s %d: %s", which, task.Index, task.Error)
	}
}
