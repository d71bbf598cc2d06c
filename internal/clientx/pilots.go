package clientx

import (
	"context"
	"net/http"

	"sheaf/client"
	"sheaf/internal/rest"
)

// This file is for programs that start workers when work waits, as `sheaf pilot start` does.

// Prospect describes workers that could be started.
type Prospect struct {
	Worker ProspectiveWorker `json:"worker"`
	// Time is how long each would run tasks, or 0 for no limit.
	Time client.Seconds `json:"time,omitempty"`
	// Most is how many of them there could be at once.
	Most int `json:"most"`
}

// ProspectiveWorker is what a worker that could be started would offer and measure. Its fields mean
// what they do in a [client.Worker].
type ProspectiveWorker struct {
	Name          string            `json:"name,omitempty"`
	Slots         int               `json:"slots"`
	Memory        int64             `json:"memory,omitempty"`
	GPUs          int               `json:"gpus,omitempty"`
	Resources     map[string]int    `json:"resources,omitempty"`
	Labels        map[string]string `json:"labels,omitempty"`
	Shared        []string          `json:"shared,omitempty"`
	GridOwnerOnly bool              `json:"grid_owner_only,omitempty"`
	Hostname      string            `json:"hostname,omitempty"`
	OS            string            `json:"os,omitempty"`
	Arch          string            `json:"arch,omitempty"`
	Cores         int               `json:"cores,omitempty"`
	CPUCache      int64             `json:"cpu_cache,omitempty"`
	GPUModel      string            `json:"gpu_model,omitempty"`
	Benchmark     float64           `json:"benchmark,omitempty"`
	FreeMemory    int64             `json:"free_memory,omitempty"`
	FreeDisk      int64             `json:"free_disk,omitempty"`
	CacheUsed     int64             `json:"cache_used,omitempty"`
	CacheLimit    int64             `json:"cache_limit,omitempty"`
	Load          float64           `json:"load,omitempty"`
	Latency       client.Seconds    `json:"latency,omitempty"`
}

// Demand is the work that waits for a [Prospect]. Held and blocked tasks are no part of it.
type Demand struct {
	// Tasks could start at once on so many more Workers, which may be more than the most.
	Tasks   int64 `json:"tasks"`
	Workers int   `json:"workers"`
	// Unmet has the first few reasons for which other tasks could not.
	Unmet []Unmet `json:"unmet,omitempty"`
	// Unsure is set if one of those rests on what a worker measures, such as its benchmark, so that
	// it may not hold if the prospect has left that out.
	Unsure bool `json:"unsure,omitempty"`
}

// Unmet is so many waiting tasks, and why a prospect would not start them.
type Unmet struct {
	Reason string `json:"reason"`
	Tasks  int64  `json:"tasks"`
}

// Demand says how much waiting work would start on more workers. Only administrators may ask.
func (c Client) Demand(ctx context.Context, p Prospect) (*Demand, error) {
	return rest.Call[Demand](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/demand", JSON: p})
}

// PilotSpec asks for a token that admits one worker, which needs no approval.
type PilotSpec struct {
	// Name is the worker's, and must be free.
	Name string `json:"name"`
	// Lifetime is how long it has to join: 7 days by default.
	Lifetime client.Seconds `json:"lifetime,omitempty"`
	// Addresses, if set, replace the server's own in the token.
	Addresses []string `json:"addresses,omitempty"`
}

// AddPilot makes a pilot's token. Only administrators may.
func (c Client) AddPilot(ctx context.Context, spec PilotSpec) (*client.Token, error) {
	return rest.Call[client.Token](ctx, c.api, rest.Request{Method: http.MethodPost, Path: "/v1/pilots", JSON: spec})
}

// RemovePilot makes the grid forget a pilot and its token, if it still knows them. Any tasks that the
// pilot holds count as lost, also under --on-lost wait.
func (c Client) RemovePilot(ctx context.Context, name string) error {
	_, err := rest.Call[struct{}](ctx, c.api, rest.Request{Method: http.MethodDelete, Path: "/v1/pilots/" + name})
	return err
}
