package present

import (
	"cmp"
	"slices"
	"time"

	"sheaf/internal/clientx"
	"sheaf/internal/core"
	"sheaf/internal/ledger"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// maxLateness is how long a result may be taken to have been on its way to the core.
const maxLateness = 2 * time.Second

// Timeline lays out at most so many of a job's attempts, without their durations. It takes those that
// have ended newest first, and one more than [EndedRoom] shows it that there are earlier ones.
func Timeline(job *spec.Job, view *core.TimelineView, ended []core.Span, most int) clientx.Timeline {
	spans, earlier := chooseSpans(view.Running, ended, most)
	byWorker := map[string][]*core.Span{}
	for _, s := range spans {
		byWorker[s.Worker] = append(byWorker[s.Worker], s)
	}
	for worker, spans := range byWorker {
		fitSpans(spans, view.Widths[worker])
	}
	return clientx.Timeline{Spans: showSpans(job, spans), Earlier: earlier}
}

// EndedRoom is how many of a timeline's spans may be of attempts that have ended: the room that the
// running leave, or half if those do not all fit anyway.
func EndedRoom(running, most int) int {
	if running > most {
		return most / 2
	}
	return most - running
}

// chooseSpans takes the ended newest first. Of the running it prefers those that began first.
func chooseSpans(running, ended []core.Span, most int) (spans []*core.Span, others bool) {
	// An attempt that was taken for lost may have gone on, and then only its latest state counts.
	seen := make(map[wire.AttemptID]bool, len(running)+len(ended))
	for i := range running {
		spans, seen[running[i].Attempt] = append(spans, &running[i]), true
	}
	room := EndedRoom(len(running), most)
	var over []*core.Span
	for i := range ended[:min(len(ended), room)] {
		if s := &ended[i]; !seen[s.Attempt] {
			over, seen[s.Attempt] = append(over, s), true
		}
	}
	slices.SortFunc(spans, byBeginning)
	return append(spans[:min(len(spans), most-len(over))], over...), len(ended) > room || len(running) > most-len(over)
}

func byBeginning(a, b *core.Span) int {
	return cmp.Or(cmp.Compare(a.Began(), b.Began()), cmp.Compare(a.Attempt, b.Attempt))
}

// fitSpans moves one worker's spans to earlier times, where more of them overlap than it has room for. An
// attempt's end is reckoned from when its result reached the core, so it is never too early, and is too late
// by a time that differs from one report to the next.
func fitSpans(spans []*core.Span, width int) {
	if width == 0 || len(spans) <= width {
		return
	}
	slices.SortFunc(spans, func(a, b *core.Span) int { return cmp.Or(cmp.Compare(b.Until, a.Until), byBeginning(b, a)) })
	// Going back in time, each lane is taken from some moment on.
	taken := make([]int64, width)
	for i, s := range spans {
		lane := i
		if i >= width {
			lane = slices.Index(taken, slices.Max(taken))
			if late := s.Until - taken[lane]; s.Outcome != 0 && late > 0 && late <= maxLateness.Microseconds() {
				s.Until -= late
			}
		}
		taken[lane] = s.Began()
	}
}

func showSpans(job *spec.Job, spans []*core.Span) []clientx.Span {
	slices.SortFunc(spans, byBeginning)
	leaders := map[wire.AttemptID]ledger.Fate{}
	for _, s := range spans {
		if job.Nodes > 1 && s.Outcome != 0 {
			leaders[s.Attempt] = ledger.FateOf(&s.Usage)
		}
	}
	shown, indices := make([]clientx.Span, len(spans)), job.Sources.Indices()
	for i, s := range spans {
		fate := ledger.FateOf(&s.Usage)
		if fate == ledger.Running && s.Dropped && s.Leader == 0 { // it has lost, and is being killed
			fate = ledger.LostCopy
		} else if shared, known := leaders[s.Leader]; known && fate == ledger.Useful {
			fate = shared
		}
		shown[i] = clientx.Span{
			Task: indices.At(s.Task), Number: int64(s.Number), Tasks: int64(s.Tasks), Worker: s.Worker, Started: Instant(s.Began()),
			TransferWait: Seconds(s.Wait), Duration: Seconds(s.Duration), Fate: fates[fate], Copy: s.Copy, Resumed: s.Resumed,
		}
	}
	return shown
}
