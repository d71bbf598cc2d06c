package cluster

import (
	"fmt"
	"sync"
	"time"
)

// surveyAfter keeps the survey out of the way of a takeover.
const surveyAfter = 30 * time.Second

// A stream with more subjects than listAtOnce is listed a shard at a time, since NATS sorts all that
// match for each page of 100,000.
var listAtOnce uint64 = 50_000

// survey finds out which blobs there are. A new leader begins with what one replica has, which is all
// unless that is damaged. It then asks the others, and only after that takes an edition for unfinished.
type survey struct {
	*Blobs
	// complete does that, once.
	complete func() error
	// known has the editions whose fate is decided, and unfinished those of which only parts have
	// been seen. Both are guarded by mu, and nil once the survey is complete.
	known, unfinished map[string]bool
}

func newSurvey(b *Blobs) *survey {
	s := &survey{Blobs: b, known: map[string]bool{}, unfinished: map[string]bool{}}
	s.complete = sync.OnceValue(s.listAll)
	return s
}

func (s *survey) later() {
	select {
	case <-s.life.Done():
	case <-time.After(surveyAfter):
		_ = s.complete() // whoever needs it is told
	}
}

// own keeps the survey from an edition that this server is writing.
func (s *survey) own(e edition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known != nil {
		s.known[e.prefix] = true
	}
}

func (s *survey) listAll() error {
	var earlier []string
	_, err := s.stream.EachReplica(s.life, func(server string) (bool, error) {
		found, err := s.list()
		if found > 0 {
			for _, other := range earlier {
				s.stream.OnGap(other)
			}
		}
		earlier = append(earlier, server)
		return false, err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	for prefix := range s.unfinished {
		if err == nil && !s.known[prefix] {
			s.doom(edition{prefix: prefix})
		}
	}
	s.known, s.unfinished = nil, nil
	return err
}

// list takes in what the stream's leader has, and counts the blobs that are new.
func (s *survey) list() (found int, err error) {
	size, err := s.stream.Size(s.life)
	shards := []string{"*"}
	if size > listAtOnce {
		shards = nil
		for i := range 256 {
			shards = append(shards, fmt.Sprintf("%02x", i))
		}
	}
	for _, shard := range shards {
		// The drops come first: an edition whose drop is purged meanwhile has gone with it.
		for _, kind := range []string{"drop.0", "whole.*", "part.0"} {
			var subjects []string
			if err == nil {
				subjects, err = s.stream.Subjects(s.life, shard+".*.*."+kind, s.fence)
			}
			found += s.note(kind, subjects)
		}
	}
	if err != nil {
		return found, fmt.Errorf("listing the cluster's blobs: %w", err)
	}
	return found, nil
}

func (s *survey) note(kind string, subjects []string) (found int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, subject := range subjects {
		name, e := parseSubject(subject)
		switch _, twin := s.index[name]; {
		case s.known[e.prefix]:
		case kind == "part.0":
			s.unfinished[e.prefix] = true
		case kind == "drop.0" || twin:
			s.known[e.prefix] = true
			s.doom(e)
		default:
			s.known[e.prefix], s.index[name] = true, e
			found++
		}
	}
	return found
}
