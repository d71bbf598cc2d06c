package main

import "sheaf/client"

// This file has the bodies for which package client has no type. Their comments are published.

// Refusal is the answer to a request that was refused.
type Refusal struct {
	Error client.Error `json:"error"`
}

// Workflow is jobs whose dependencies may name each other.
type Workflow struct {
	Jobs []client.JobSpec `json:"jobs"`
}

// Selection chooses some of a job's tasks.
type Selection struct {
	// Tasks are indices, as in "4,7-9". The default is all.
	Tasks string `json:"tasks,omitempty"`
}

// Retry chooses which tasks to run again.
type Retry struct {
	Selection
	// Cancelled includes tasks that a user cancelled.
	Cancelled bool `json:"cancelled,omitempty"`
}

// Proof names a file that the caller has just made in a job's directory.
type Proof struct {
	// File is ".sheaf-proof-" and 16 to 64 random letters or digits.
	File string `json:"file"`
}

// Calls are new tasks for a resident job, one for each argument.
type Calls struct {
	// First is the index that the first of them is to have, counting from 1, so that repeating a request adds nothing.
	First     int64    `json:"first"`
	Arguments [][]byte `json:"arguments"`
}

// Segment is a part of a file, of up to 4 MiB.
type Segment struct {
	// Blob is the content's SHA-256 in hexadecimal.
	Blob string `json:"blob"`
	Size int64  `json:"size"`
}

// List names a stored list of items, inputs or segments.
type List struct {
	List string `json:"list"`
}

// InputPatterns are the inputs of a job that is yet to be submitted.
type InputPatterns struct {
	Sources []client.Source `json:"sources,omitempty"`
	// Inputs are paths and globs, with placeholders.
	Inputs []client.Text `json:"inputs,omitempty"`
	// Bundles are only checked, so that a missing one is refused before a long upload.
	Bundles []string `json:"bundles,omitempty"`
}

// Identity is whom a token stands for.
type Identity struct {
	Name string      `json:"name"`
	Role client.Role `json:"role"`
}

// Login describes a login to make.
type Login struct {
	// Key is the Ed25519 public key with which it will sign jobs.
	Key []byte `json:"key,omitempty"`
	// Host is the name of its machine, which is only shown.
	Host string `json:"host,omitempty"`
}
