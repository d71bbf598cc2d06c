package server

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/peer"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file lets a worker have the inputs of its own attempts, and no others: from the server, or
// by a ticket from another worker.

// listedContents remembers what the rows of some lists of inputs are made of.
type listedContents struct {
	mu    sync.Mutex
	rows  map[listRow]map[string]spec.Content
	count int
}

type listRow struct {
	list string
	row  uint32
}

func (l *listedContents) find(g *grid, at listRow, name string) (spec.Content, error) {
	const remembered = 2 * spec.MaxFiles
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows[at] == nil {
		files, err := g.inputsIn(at.list, at.row)
		if err != nil {
			return spec.Content{}, err
		}
		if l.rows == nil || l.count > remembered {
			l.rows, l.count = map[listRow]map[string]spec.Content{}, 0
		}
		l.rows[at] = map[string]spec.Content{}
		for _, content := range spec.Contents(files) {
			l.rows[at][content.Blob] = content
		}
		l.count += len(l.rows[at]) + 16 // the map itself
	}
	return l.rows[at][name], nil
}

func (g *grid) inputsIn(list string, row uint32) ([]spec.File, error) {
	cells, err := g.lists.row(list, int64(row))
	if err != nil {
		return nil, err
	}
	return spec.DecodeFiles(cells)
}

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
	var rows []listRow
	for _, list := range job.Run.CommonLists() {
		if rows = append(rows, listRow{list, 0}); list == name {
			return spec.Content{Blob: name}, nil
		}
	}
	for i := 0; i < len(tasks) && job.TaskInputs != ""; i++ {
		rows = append(rows, listRow{job.TaskInputs, tasks[i]})
	}
	for _, row := range rows {
		if content, err := g.contents.find(g, row, name); err != nil || content.Blob != "" {
			return content, err
		}
	}
	return spec.Content{}, refuse(client.CodeForbidden, "the attempt has no such input")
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
		return refuse(client.CodeInvalid, "the input has no piece %s", c.r.PathValue("piece"))
	}
	name := content.Blob
	if content.Segments > 0 {
		if name, err = c.segmentOf(name, piece); err != nil {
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

func (g *grid) segmentOf(name string, piece int) (string, error) {
	list, err := g.blobs.OpenList(name)
	if err != nil {
		return "", err
	}
	defer list.Close()
	segment, err := list.Segment(int64(piece))
	return segment.Blob, err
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

// describeInputs tells placement what a job's tasks need.
func (g *grid) describeInputs(job *spec.Job, inputs *core.Inputs, cancelled func() error) error {
	var common []spec.File
	for _, list := range job.Run.CommonLists() {
		files, err := g.inputsIn(list, 0)
		if err != nil {
			return err
		}
		common = append(common, files...)
	}
	inputs.SetCommon(spec.Contents(common))
	for task := uint32(0); job.TaskInputs != "" && task < job.Sources.Count(); task++ {
		files, err := g.inputsIn(job.TaskInputs, task)
		if err != nil {
			return err
		} else if err := cancelled(); err != nil {
			return err
		}
		inputs.AddTask(spec.Contents(files), spec.OwnSize(files))
	}
	return nil
}
