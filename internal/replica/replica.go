// Package replica works with a JetStream stream that a NATS cluster replicates.
//
// While a stream elects a leader, which takes up to 9 s, requests vanish or find
// nobody. Every operation here is therefore repeated until it is answered or its
// context ends, and so may take effect twice. Reads go to the stream's leader, since
// any other replica may be behind, unless they say otherwise.
package replica

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Copies is how many servers hold a stream.
	Copies = 3
	// MaxMessage keeps a message under the 1 MB that a NATS server takes by default, also when
	// it is read back in base 64.
	MaxMessage = 700 << 10

	// A request is first given the one time, and then ever more up to the other, for a slow disk's sake.
	firstPatience = time.Second
	lastPatience  = time.Minute
	retryPause    = 50 * time.Millisecond
)

// ErrOvertaken means that a message's condition did not hold.
var ErrOvertaken = errors.New("another server has written since")

// ErrNoMessage means that the stream's leader does not have a message.
var ErrNoMessage = jetstream.ErrMsgNotFound

// ErrNoStream means that a stream has not been made.
var ErrNoStream = jetstream.ErrStreamNotFound

// Stream is a stream whose subjects begin with its name. It is safe for concurrent use.
type Stream struct {
	js jetstream.JetStream
	// stream asks the leader, and nearest any replica, which answers without JSON and base 64.
	stream, nearest jetstream.Stream
	unanswered      atomic.Pointer[time.Time]
	name            string
	// OnGap is told the name of a NATS server whose replica lacks something.
	OnGap func(server string)
}

// Open finds a stream or, if asked, makes it. It tries once.
func Open(ctx context.Context, conn *nats.Conn, name string, create bool) (*Stream, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	s := &Stream{js: js, name: name, OnGap: func(string) {}}
	if s.stream, err = js.Stream(ctx, name); errors.Is(err, ErrNoStream) && create {
		s.stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{s.subject(">")}, Storage: jetstream.FileStorage, Replicas: Copies, Discard: jetstream.DiscardNew,
			AllowDirect: true,
		})
	}
	if err == nil {
		s.stream.CachedInfo().Config.AllowDirect = false // the library has no other way to choose
		s.nearest, err = js.Stream(ctx, name)
	}
	return s, err
}

func (s *Stream) subject(rest string) string { return s.name + "." + rest }

// passing reports whether an error may end with an election or a new connection.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch natsd.ErrorIdentifier(refusal.ErrorCode) {
		case natsd.JSClusterNotAvailErr, natsd.JSClusterNotLeaderErr, natsd.JSStreamOfflineErr, natsd.JSStreamTooManyRequests,
			natsd.JSStreamWrongLastSequenceConstantErr: // a message with the same condition is still under way
			return true
		}
		return false
	}
	return err != nil && !errors.Is(err, nats.ErrConnectionClosed) && !errors.Is(err, nats.ErrMaxPayload) && !errors.Is(err, ErrNoMessage)
}

func insist[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	for tries := 0; ; {
		// Each of the first ten is short, so that the end of an election is noticed soon.
		brief, cancel := context.WithTimeout(ctx, min(firstPatience<<max(tries-10, 0), lastPatience))
		answer, err := request(brief)
		if brief.Err() != nil && tries < 16 {
			tries++
		}
		if cancel(); !passing(err) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, fmt.Errorf("the cluster does not answer: %w", context.Cause(ctx))
		case <-time.After(retryPause):
		}
	}
}

// Condition is what must hold for a message to be stored.
type Condition = jetstream.PublishOpt

// After holds if the stream's last message has a sequence number.
func After(seq uint64) Condition { return jetstream.WithExpectLastSequence(seq) }

// AfterOn holds if the last message on a subject has a sequence number. Only one message with such
// a condition can be under way at a time.
func (s *Stream) AfterOn(subject string, seq uint64) Condition {
	return jetstream.WithExpectLastSequenceForSubject(seq, s.subject(subject))
}

// Publish stores a message on most replicas, and returns its sequence number. The writer that
// has overtaken it may be its own first try.
func (s *Stream) Publish(ctx context.Context, subject string, data []byte, conditions ...Condition) (uint64, error) {
	ack, err := insist(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.Publish(ctx, s.subject(subject), data, append(conditions, jetstream.WithRetryAttempts(0))...)
	})
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return 0, ErrOvertaken
	} else if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// Message is a stored message. Its subject lacks the stream's name.
type Message struct {
	Seq     uint64
	Subject string
	Data    []byte
}

func (s *Stream) message(m *jetstream.RawStreamMsg, err error) (Message, error) {
	if err != nil {
		return Message{}, err
	}
	return Message{m.Sequence, m.Subject[len(s.subject("")):], m.Data}, nil
}

// Get reads a message by its sequence number.
func (s *Stream) Get(ctx context.Context, seq uint64) (Message, error) {
	return s.message(insist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return s.stream.GetMsg(ctx, seq) }))
}

// Last reads the last message whose subject matches a filter.
func (s *Stream) Last(ctx context.Context, filter string) (Message, error) {
	return s.message(insist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.stream.GetLastMsgForSubject(ctx, s.subject(filter))
	}))
}

// LastNearby is Last from any replica, for a subject whose messages are all the same. It tries once.
// NATS goes on sending such requests to a replica that is cut off, so after one has gone unanswered
// it fails at once for a while.
func (s *Stream) LastNearby(ctx context.Context, subject string) (Message, error) {
	if failed := s.unanswered.Load(); failed != nil && time.Since(*failed) < lastPatience {
		return Message{}, context.DeadlineExceeded
	}
	ctx, cancel := context.WithTimeout(ctx, firstPatience)
	defer cancel()
	m, err := s.message(s.nearest.GetLastMsgForSubject(ctx, s.subject(subject)))
	if err != nil && ctx.Err() != nil {
		s.unanswered.Store(new(time.Now()))
	}
	return m, err
}

// Purge removes the messages whose subjects match a filter, and that come before a sequence number
// unless that is 0.
func (s *Stream) Purge(ctx context.Context, filter string, before uint64) error {
	_, err := insist(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.subject(filter)), jetstream.WithPurgeSequence(before))
	})
	return err
}

// info has a handle of its own, since the library writes the answer into the handle.
func (s *Stream) info(ctx context.Context, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	stream, err := s.js.Stream(ctx, s.name)
	if err != nil {
		return nil, err
	} else if len(options) == 0 {
		return stream.CachedInfo(), nil
	}
	return stream.Info(ctx, options...)
}

// describe waits for the stream to have a leader.
func (s *Stream) describe(ctx context.Context) (*jetstream.StreamInfo, error) {
	return insist(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		info, err := s.info(ctx)
		if err == nil && (info.Cluster == nil || info.Cluster.Leader == "") {
			err = errors.New("the stream has no leader")
		}
		return info, err
	})
}

// End is the sequence number of the last message, also if the stream's leader has lost that message.
func (s *Stream) End(ctx context.Context) (uint64, error) {
	info, err := s.describe(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq, nil
}
