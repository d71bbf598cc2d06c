package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/spec"
)

// runBrokered is run at a provider that a broker chooses, and at the next if that one is lost.
func (a *app) runBrokered(ctx context.Context, o *runOptions, args []string) error {
	p, err := o.plan(args, a.newTables())
	if err == nil {
		err = a.checkShowing(p)
	}
	if err != nil {
		return err
	}
	b, err := a.newBrokerage(&o.brokerFlags, p, o.quiet)
	if err != nil {
		return err
	}
	defer b.broker.Close()
	for _, d := range p.drafts {
		d.printed = roaring64.New()
	}
	for next := (*site)(nil); ; {
		s, jobs, err := b.place(ctx, next)
		if err != nil {
			return err
		}
		if next, err = b.attendAt(ctx, s, jobs, o); next == nil {
			return err
		}
		a.Parting.Store(nil)
		a.Warn("starting again at %s; the output of tasks that have succeeded is not printed twice", next.name)
	}
}

// attendAt follows the jobs to their end, or returns the provider at which they are to start again.
func (b *brokerage) attendAt(ctx context.Context, s *site, jobs []client.Job, o *runOptions) (next *site, err error) {
	defer s.client.Close()
	following, stop := context.WithCancel(ctx)
	defer stop()
	var lost bool
	guarded := make(chan struct{})
	go func() {
		defer close(guarded)
		if next, lost = b.guard(following, s); lost {
			stop()
		}
	}()
	err = b.attendAll(following, s.client, b.plan, jobs, o)
	stop()
	<-guarded
	if lost && ctx.Err() == nil && errors.Is(err, context.Canceled) {
		if next == nil {
			return nil, lostProvider{fmt.Errorf("%s has been silent for %s, and the job has --on-lost fail", s.name, console.Duration(b.timeout))}
		}
		return next, nil
	}
	if next != nil { // the job ended after all
		next.Close(ctx, false)
		next.client.Close()
	}
	if errors.Is(err, kit.ErrTasksFailed) {
		b.Note("it ran at %s, so commands about it need%s", s.name, b.GridFlag())
	}
	return nil, err
}

// guard returns when ctx ends or the provider is to be given up, with the next one unless the job is to
// fail. The job is followed all the while, so a provider that returns before another is found keeps it.
func (b *brokerage) guard(ctx context.Context, s *site) (next *site, lost bool) {
	silence := fmt.Sprintf("%s has been silent for %s", s.name, console.Duration(b.timeout))
	for told := false; s.fallsSilent(ctx, b.timeout); told = true {
		switch b.plan.onLost() {
		case spec.Fail:
			return nil, true
		case spec.Wait:
			b.Warn("%s, but may still be running the job, which is not known to be safe to run twice: waiting for it. "+
				"Jobs with --output, --sandbox or --on-lost rerun move to another provider", silence)
			return nil, false
		case spec.Rerun:
		}
		// The search has a copy, which is kept only if the job moves. When it is repeated it says nothing.
		search := *b
		search.application.Tried, search.letDowns, search.quiet = slices.Clone(b.application.Tried), slices.Clone(b.letDowns), b.quiet || told
		search.passOver(s, "it was lost while it had the job")
		if !told {
			b.Warn("%s; asking the broker for another provider", silence)
		}
		next, err := search.find(ctx)
		switch {
		case err == nil && errors.Is(s.probe(ctx), client.ErrUnreachable):
			b.application, b.letDowns = search.application, search.letDowns
			return next, true
		case err == nil:
			next.Close(ctx, false)
			next.client.Close()
		case ctx.Err() == nil && !told:
			b.Warn("no other provider is to be had for now: waiting for one, or for %s", s.name)
		}
	}
	return nil, false
}
