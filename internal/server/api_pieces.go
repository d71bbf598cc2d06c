package server

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/peer"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file lets a worker have the inputs of its own attempts, and no others: from the server, or
// by a ticket from another worker.

// input finds a blob among those that a worker's attempt needs. A list of inputs has no size.
func (g *grid) input(worker string, id wire.AttemptID, name string) (spec.Content, error) {
	var job *spec.Job
	var tasks []uint32
	err := g.lookAtAttempt(worker, id, func(a core.Assigned, _ core.Snapshot) error {
		job, tasks = g.core.Spec(a.Job), append([]uint32{a.Task}, a.More...)
		return nil
	})
	if err != nil {
		return spec.Content{}, err
	}
	if slices.Contains(job.Run.CommonLists(), name) {
		return spec.Content{Blob: name}, nil
	}
	for _, list := range job.Run.CommonLists() {
		if content, err := g.contents.Find(list, 0, name); err != nil || content.Blob != "" {
			return content, err
		}
	}
	for i := 0; i < len(tasks) && job.TaskInputs != ""; i++ {
		if content, err := g.contents.Find(job.TaskInputs, tasks[i], name); err != nil || content.Blob != "" {
			return content, err
		}
	}
	return spec.Content{}, refusal.New(client.CodeForbidden, "the attempt has no such input")
}

// getInput serves a blob as it is stored.
func (c *call) getInput() error {
	content, err := c.input(c.grant.Name, c.attempt(), c.r.PathValue("blob"))
	if err != nil {
		return err
	}
	file, err := c.blobs.Open(content.Blob)
	if err != nil {
		return fmt.Errorf("the server cannot read it: %w", err)
	}
	return c.serveFile(file)
}

// getPiece serves a segment of a large file, or the only piece of other content.
func (c *call) getPiece() error {
	content, err := c.input(c.grant.Name, c.attempt(), c.r.PathValue("blob"))
	if err != nil {
		return err
	}
	piece, err := strconv.Atoi(c.r.PathValue("piece"))
	if err != nil || piece < 0 || piece >= content.Pieces() {
		return refusal.New(client.CodeInvalid, "the input has no piece %s", c.r.PathValue("piece"))
	}
	name := content.Blob
	if content.Segments > 0 {
		if name, err = c.contents.Segment(name, piece); err != nil {
			return fmt.Errorf("the server cannot read it: %w", err)
		}
	}
	file, err := c.blobs.Open(name)
	if err != nil {
		return fmt.Errorf("the server cannot read it: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return peer.Send(c.w, c.r, io.NewSectionReader(file, 0, info.Size()))
}

// checkWants drops what a worker asks for without needing it. The core takes the rest on trust.
func (g *grid) checkWants(worker string, data *wire.Data) {
	data.Wants = slices.DeleteFunc(data.Wants, func(want wire.Want) bool {
		content, err := g.input(worker, want.Attempt, want.Content.Blob)
		return err != nil || content != want.Content || content.Size < spec.Notable
	})
}

// admit completes a grant from another worker.
func (g *grid) admit(grant *wire.Grant) {
	source, clock := g.core.Peer(grant.Source)
	grant.Address, grant.Pin = source.Address, source.Pin
	grant.Ticket = peer.Ticket{Blob: grant.Content.Blob, Pieces: grant.Pieces, Until: clock + peer.TicketLife}.Sign(source.Secret)
}
