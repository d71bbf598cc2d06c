package grid

import (
	"slices"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/peer"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file lets a worker have the inputs of its own attempts, and no others: from the server, or
// by a ticket from another worker.

// LookAtAttempt looks, between rounds, at one of a worker's own attempts.
func (g *Grid) LookAtAttempt(worker string, id wire.AttemptID, look func(core.Assigned, core.Snapshot) error) error {
	return g.Read(func() error {
		assigned, snapshot, err := g.Core.Attempt(worker, id)
		if err != nil {
			return refusal.New(client.CodeNotFound, "%v", err)
		}
		return look(assigned, snapshot)
	})
}

// Input finds a blob among those that a worker's attempt needs. A list of inputs has no size.
func (g *Grid) Input(worker string, id wire.AttemptID, name string) (spec.Content, error) {
	var job *spec.Job
	var tasks []uint32
	err := g.LookAtAttempt(worker, id, func(a core.Assigned, _ core.Snapshot) error {
		job, tasks = g.Core.Spec(a.Job), append([]uint32{a.Task}, a.More...)
		return nil
	})
	if err != nil {
		return spec.Content{}, err
	}
	if slices.Contains(job.Run.CommonLists(), name) {
		return spec.Content{Blob: name}, nil
	}
	for _, list := range job.Run.CommonLists() {
		if content, err := g.Contents.Find(list, 0, name); err != nil || content.Blob != "" {
			return content, err
		}
	}
	for i := 0; i < len(tasks) && job.TaskInputs != ""; i++ {
		if content, err := g.Contents.Find(job.TaskInputs, tasks[i], name); err != nil || content.Blob != "" {
			return content, err
		}
	}
	return spec.Content{}, refusal.New(client.CodeForbidden, "the attempt has no such input")
}

// checkWants drops what a worker asks for without needing it. The core takes the rest on trust.
func (g *Grid) checkWants(worker string, data *wire.Data) {
	data.Wants = slices.DeleteFunc(data.Wants, func(want wire.Want) bool {
		content, err := g.Input(worker, want.Attempt, want.Content.Blob)
		return err != nil || content != want.Content || content.Size < spec.Notable
	})
}

// admit completes a grant from another worker.
func (g *Grid) admit(grant *wire.Grant) {
	source, clock := g.Core.Peer(grant.Source)
	grant.Address, grant.Pin = source.Address, source.Pin
	grant.Ticket = peer.Ticket{Blob: grant.Content.Blob, Pieces: grant.Pieces, Until: clock + peer.TicketLife}.Sign(source.Secret)
}
