package wire

import (
	"time"

	"sheaf/internal/spec"
	"sheaf/policy"
)

// Machine is what a worker says about itself when it connects.
type Machine struct {
	// Host identifies the machine. Hostname is for people.
	Host     string `cbor:"1,keyasint,omitempty"`
	Hostname string `cbor:"2,keyasint,omitempty"`
	OS       string `cbor:"3,keyasint,omitempty"`
	Arch     string `cbor:"4,keyasint,omitempty"`
	// Capacity is what the worker offers, and Cores what the machine has.
	Capacity policy.Resources `cbor:"5,keyasint"`
	Cores    int              `cbor:"6,keyasint,omitempty"`
	// Cache is the size of the processor's largest cache, in bytes.
	Cache     int64             `cbor:"7,keyasint,omitempty"`
	Benchmark float64           `cbor:"8,keyasint,omitempty"`
	Labels    map[string]string `cbor:"9,keyasint,omitempty"`
	// Shared lists directories that are the same on every submitting machine.
	Shared   []string `cbor:"10,keyasint,omitempty"`
	GPUModel string   `cbor:"11,keyasint,omitempty"`
	Version  string   `cbor:"12,keyasint,omitempty"`
	// UID is that of the worker's account. OwnerOnly keeps it to the tasks of the grid's owner; the
	// server sets it too, for a worker that has a server's account.
	UID       string `cbor:"20,keyasint,omitempty"`
	OwnerOnly bool   `cbor:"21,keyasint,omitempty"`
	// AllowRoot says that a worker that is root runs tasks as root that have no other account.
	AllowRoot bool `cbor:"22,keyasint,omitempty"`
	// Resources are its countable ones.
	Resources map[string]int `cbor:"13,keyasint,omitempty"`
	// Ephemeral says that it never comes back once it has gone, and may then be forgotten.
	Ephemeral bool `cbor:"14,keyasint,omitempty"`
}

// Vitals are the figures of a machine that change while it runs.
type Vitals struct {
	FreeMemory int64 `cbor:"1,keyasint,omitempty"`
	FreeDisk   int64 `cbor:"2,keyasint,omitempty"`
	// Load is the load average per core.
	Load float64 `cbor:"3,keyasint,omitempty"`
	// Latency is the shortest recent round trip to the server.
	Latency time.Duration `cbor:"4,keyasint,omitempty"`
	// Clock is the machine's wall clock in Unix microseconds. It serves only to
	// warn of skew.
	Clock int64 `cbor:"5,keyasint,omitempty"`
	// Room is the space that it has for one task's inputs, or nil if that is endless. Cached is
	// what its cache holds now.
	Room   *spec.Bulk `cbor:"6,keyasint,omitempty"`
	Cached int64      `cbor:"7,keyasint,omitempty"`
	// Crowded has the common bulk of the jobs whose inputs do not fit beside those that are in use.
	Crowded []spec.Bulk `cbor:"8,keyasint,omitempty"`
}
