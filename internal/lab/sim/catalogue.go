package sim

import (
	"fmt"
	"math"
	"slices"

	"sheaf/internal/core"
	"sheaf/internal/lab/model"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file turns a world's inputs into the content that the core knows.

// mostPieces bounds the events that an input costs. It is the most that the tracker grants one by one.
const mostPieces = 127

// catalogue numbers content, in place of hashing it.
type catalogue struct {
	used  uint64
	named map[string]shards
}

// shards is some content of one size, with consecutive numbers.
type shards struct {
	first uint64
	count int
	size  int64
}

func wholeBytes(bytes float64) int64 { return int64(math.Ceil(min(bytes, 1<<60))) }

// shards finds or adds an input, which has so many shards unless it says otherwise.
func (c *catalogue) shards(input model.Input, count int) shards {
	s, known := c.named[input.Name]
	if known || input.Bytes == 0 {
		return s
	}
	if input.Name != "" || input.Shards > 0 {
		count = max(input.Shards, 1)
	}
	s, c.used = shards{c.used + 1, count, wholeBytes(input.Bytes)}, c.used+uint64(count)
	if c.named == nil {
		c.named = map[string]shards{}
	}
	if input.Name != "" {
		c.named[input.Name] = s
	}
	return s
}

func (s shards) at(i int) spec.Content {
	content := spec.Content{Blob: fmt.Sprintf("%016x", s.first+uint64(i%s.count)), Size: s.size}
	if s.size > spec.MaxSegment {
		content.Segments = int(min((s.size-1)/spec.MaxSegment+1, mostPieces))
	}
	return content
}

func (s shards) all() (contents []spec.Content) {
	for i := range s.count {
		contents = append(contents, s.at(i))
	}
	return contents
}

// needs is what a job's tasks need on their machines.
type needs struct {
	common []spec.Content
	own    shards
	// loose is the size of an input that only one task gets, and that is too small to keep track of.
	loose float64
}

func isLoose(own model.Input) bool {
	return own.Name == "" && own.Shards == 0 && own.Bytes < spec.Notable
}

func fetchesAhead(j model.Job) bool { return j.TaskInput.Bytes >= spec.Notable }

// ownIsCommon reports whether each task's own input is a part of what all of them get.
func ownIsCommon(j *model.Job) bool { return j.Input.Name != "" && j.Input.Name == j.TaskInput.Name }

func (c *catalogue) needs(j *model.Job) needs {
	n := needs{common: c.shards(j.Input, 1).all()}
	if isLoose(j.TaskInput) {
		n.loose = j.TaskInput.Bytes
	} else if !ownIsCommon(j) {
		n.own = c.shards(j.TaskInput, len(j.Work))
	}
	return n
}

// cached reports whether the tasks need anything in the cache.
func (n *needs) cached() bool { return len(n.common)+n.own.count > 0 }

func (n *needs) contents(task int) []spec.Content {
	if n.own.count == 0 {
		return n.common
	}
	return append(slices.Clip(n.common), n.own.at(task))
}

// describe tells the core what a server would. Nothing reads the lists that the job names.
func (n *needs) describe(s *spec.Job, inputs *core.Inputs) {
	for _, content := range n.common {
		s.Run.Inputs, s.Run.Bulk.Cache = content.Blob, s.Run.Bulk.Cache+content.Size
	}
	s.Run.Bulk.Disk = s.Run.Bulk.Cache
	if inputs.SetCommon(n.common); n.own.count == 0 {
		return
	}
	s.TaskInputs, s.LeastOwn = n.own.at(0).Blob, n.own.size
	for task := range int(s.Sources.Count()) {
		inputs.AddTask([]spec.Content{n.own.at(task)}, n.own.size)
	}
}

// hasSpace reports whether a machine that could run a job's task can also keep its inputs.
func hasSpace(world *model.World, j *model.Job) bool {
	bytes := wholeBytes(j.Input.Bytes) * int64(max(j.Input.Shards, 1))
	if !isLoose(j.TaskInput) && !ownIsCommon(j) {
		bytes += wholeBytes(j.TaskInput.Bytes)
	}
	return bytes == 0 || slices.ContainsFunc(world.Machines, func(m model.Machine) bool {
		return (m.InputCache == 0 || bytes <= m.InputCache) && capacity(&m).Holds(policy.Resources{CPUs: j.CPUs, Memory: j.Memory}) > 0
	})
}
