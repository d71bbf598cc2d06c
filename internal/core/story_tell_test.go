package core

import (
	"fmt"
	"strings"

	"sheaf/internal/wire"
)

// This file writes down what the core decides in a story.

func (s *story) flush() {
	s.core.SetTime(s.time())
	effects := s.core.Flush()
	s.must(s.core.check())
	for _, fact := range effects.Facts {
		switch {
		case fact.Ended != nil:
			verdict := []string{Again: "waits again", Succeeded: "succeeded", Failed: "failed", Cancelled: "cancelled", Skipped: "skipped", Moot: "ends one attempt"}
			s.say("%s %s%s", s.names[fact.Ended.Result.Attempt], verdict[fact.Ended.Verdict], strings.TrimSuffix(": "+fact.Ended.Result.Error, ": "))
		case fact.Disconnected != nil:
			s.say("%s is gone", fact.Disconnected.Worker)
		case fact.Restricted != nil:
			s.say("%s: %+v", fact.Restricted.Worker, fact.Restricted.Restriction)
		case fact.Saved != nil:
			s.say("%s keeps %s", s.names[fact.Saved.Attempt], fact.Saved.Snapshot.Blob)
		case fact.Resumed != nil:
			s.say("%s goes on", s.names[fact.Resumed.Attempt])
		}
	}
	if len(effects.Garbage) > 0 {
		s.say("delete %s", strings.Join(effects.Garbage, " "))
	}
	for _, o := range effects.Orders {
		s.tell(o)
	}
	for _, q := range effects.Questions {
		if q.search != nil {
			s.say("job %d: search for a plan of %d tasks", q.search.job.ID, len(q.search.tasks))
		}
		s.questions = append(s.questions, q)
	}
	for _, id := range effects.Unsupplied {
		s.say("gather the outputs for job %d", id)
	}
	for _, id := range effects.Uninformed {
		s.say("job %d is informed again", id)
		s.inform(id)
	}
}

func (s *story) tell(o Addressed) {
	lists := map[string][]string{}
	for _, a := range o.Orders.Assign {
		name, verb := fmt.Sprintf("%d.%d", a.Job, a.Index), "prefetch"
		s.names[a.Attempt], s.actors[o.Worker].attempts[name] = name, a.Attempt
		if s.core.attempts.get(a.Attempt).claimed {
			verb = "run"
		}
		if s.core.attempts.get(a.Attempt).Copy {
			verb = "copy"
		}
		if len(a.Batch) > 1 {
			name += fmt.Sprintf("-%d", a.Batch[len(a.Batch)-1].Index)
		}
		if a.Number > 1 {
			name += fmt.Sprintf("#%d", a.Number)
		}
		if a.Resume {
			name += "(from its snapshot)"
		}
		lists[verb] = append(lists[verb], name+s.place(s.core.attempts.get(a.Attempt)))
	}
	for verb, ids := range map[string][]wire.AttemptID{
		"give back": o.Orders.Recall, "kill": o.Orders.Kill, "abort": o.Orders.Abort, "evict": o.Orders.Evict, "thaw": o.Orders.Thaw, "freeze": o.Orders.Freeze,
	} {
		for _, id := range ids {
			lists[verb] = append(lists[verb], s.names[id])
		}
	}
	for _, verb := range []string{"kill", "abort", "evict", "give back", "thaw", "freeze", "run", "copy", "prefetch"} {
		if lists[verb] != nil {
			s.say("%s: %s %s", o.Worker, verb, strings.Join(lists[verb], " "))
		}
	}
	if o.Orders.Seq == 0 {
		s.say("%s: open a new link", o.Worker)
	}
}
