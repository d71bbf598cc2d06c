package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file finds out what a stream has, and what its replicas have apart. A replica drops a damaged
// message without a word, and the others do not make up for it.

// invitations is how often a replica is asked to lead before it is passed over.
const invitations = 3

// Size is how many subjects a stream has.
func (s *Stream) Size(ctx context.Context) (uint64, error) {
	info, err := s.describe(ctx)
	if err != nil {
		return 0, err
	}
	return info.State.NumSubjects, nil
}

// Subjects lists those that match a filter, as a replica has them that has reached a sequence number.
func (s *Stream) Subjects(ctx context.Context, filter string, reached uint64) (subjects []string, err error) {
	info, err := insist(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		info, err := s.info(ctx, jetstream.WithSubjectFilter(s.subject(filter)))
		if err == nil && info.State.LastSeq < reached {
			err = errors.New("a replica that is behind has answered")
		}
		return info, err
	})
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		subjects = append(subjects, subject[len(s.subject("")):])
	}
	return subjects, nil
}

// Current names the NATS servers whose replicas are up to date. It tries once.
func (s *Stream) Current(ctx context.Context) ([]string, error) {
	info, err := s.info(ctx)
	if err != nil || info.Cluster == nil {
		return nil, err
	}
	names := []string{info.Cluster.Leader}
	for _, peer := range info.Cluster.Replicas {
		if peer.Current && !peer.Offline {
			names = append(names, peer.Name)
		}
	}
	return names, nil
}

// EachReplica has each replica that is up lead the stream in turn, and calls visit with its server's
// name, until that is done.
func (s *Stream) EachReplica(ctx context.Context, visit func(server string) (done bool, err error)) (done bool, err error) {
	visited, invited := map[string]bool{}, map[string]int{}
	for {
		info, err := s.describe(ctx)
		if err != nil {
			return false, err
		}
		if leader := info.Cluster.Leader; !visited[leader] {
			visited[leader] = true
			if done, err := visit(leader); done || err != nil {
				return done, err
			}
		}
		next := slices.IndexFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool {
			return !p.Offline && !visited[p.Name] && invited[p.Name] < invitations
		})
		if next < 0 {
			return false, nil
		}
		name := info.Cluster.Replicas[next].Name
		invited[name]++
		request, _ := json.Marshal(natsd.JSApiLeaderStepdownRequest{Placement: &natsd.Placement{Preferred: name}})
		_, err = insist(ctx, func(ctx context.Context) (*nats.Msg, error) {
			return s.js.Conn().RequestWithContext(ctx, fmt.Sprintf(natsd.JSApiStreamLeaderStepDownT, s.name), request)
		})
		if err != nil {
			return false, err
		}
	}
}

// FromAnyReplica calls read, which reports whether what it found was whole, and while that is not so
// has another replica lead the stream and calls it again.
func (s *Stream) FromAnyReplica(ctx context.Context, read func() (whole bool, err error)) (whole bool, err error) {
	if whole, err = read(); whole || err != nil {
		return whole, err
	}
	return s.EachReplica(ctx, func(server string) (bool, error) {
		whole, err := read()
		if !whole && err == nil {
			s.OnGap(server)
		}
		return whole, err
	})
}
