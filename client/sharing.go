package client

import (
	"context"
	"time"

	"sheaf/internal/rest"
)

// Queue is a way to some workers, for some users and within limits. A grid that defines none has one,
// named "default".
type Queue struct {
	Name string `json:"name"`
	// Queues with a lower Sequence are filled first.
	Sequence int `json:"sequence"`
	// Open is set if the caller may use it. Allow is nil if everybody may, but for those in Deny.
	Open  bool     `json:"open"`
	Allow []string `json:"allow,omitzero"`
	Deny  []string `json:"deny,omitempty"`
	// OnRequest is set if it takes only the jobs that name it.
	OnRequest bool `json:"on_request,omitempty"`
	// Workers are those that are connected, and Slots is theirs. SlotsUsed counts its own tasks' CPUs.
	Workers   []string `json:"workers"`
	Slots     int      `json:"slots"`
	SlotsUsed int      `json:"slots_used"`
	// Waiting counts the tasks that could start in it. A task may count in several queues.
	Waiting int64 `json:"waiting"`
	// The limits are 0 if there is none.
	TimeLimit      Seconds `json:"time_limit,omitempty"`
	MaxCPUs        int     `json:"max_cpus,omitempty"`
	MaxCPUsPerUser int     `json:"max_cpus_per_user,omitempty"`
}

// Queues lists the queues, by their sequence numbers.
func (c *Client) Queues(ctx context.Context) ([]Queue, error) {
	return rest.Collect(lines[Queue](ctx, c, get("/v1/queues", nil)))
}

// Resource is something countable that tasks can ask for.
type Resource struct {
	Name string `json:"name"`
	// GridWide is set if the grid has it as a whole. Otherwise the counts are the sums over the connected workers.
	GridWide bool `json:"grid_wide"`
	Count    int  `json:"count"`
	Used     int  `json:"used"`
}

// Resources lists the countable resources, by name.
func (c *Client) Resources(ctx context.Context) ([]Resource, error) {
	return rest.Collect(lines[Resource](ctx, c, get("/v1/resources", nil)))
}

// Shares is how the grid is divided among its users.
type Shares struct {
	// Order names the job order. HalfLife is the time in which past use loses half its weight.
	Order    string  `json:"order"`
	HalfLife Seconds `json:"half_life"`
	// Users has those with unfinished jobs or recent use, by name.
	Users []Share `json:"users"`
}

// Share is one user's standing.
type Share struct {
	User   string  `json:"user"`
	Shares float64 `json:"shares"`
	// Due is the CPUs that an order such as fair-share now means them to have, and Held those that they have.
	Due  float64 `json:"due"`
	Held int     `json:"held"`
	// Jobs counts their unfinished jobs, and Waiting the tasks that wait for a slot.
	Jobs    int   `json:"jobs"`
	Waiting int64 `json:"waiting"`
	// Used is their past CPU time, decayed by the half-life.
	Used Seconds `json:"used"`
}

// Shares says who is due how much of the grid.
func (c *Client) Shares(ctx context.Context) (*Shares, error) {
	return rest.Call[Shares](ctx, c.api, get("/v1/shares", nil))
}

// Config is the configuration that is in force.
type Config struct {
	// File is the path that the server watches, and Text what that held at Since.
	File  string    `json:"file"`
	Text  Text      `json:"text"`
	Since time.Time `json:"since"`
	Order string    `json:"order"`
	// Error, if set, is why the file as it is now has not been put in force.
	Error string `json:"error,omitempty"`
}

// Config returns the grid's configuration. Only administrators may ask.
func (c *Client) Config(ctx context.Context) (*Config, error) {
	return rest.Call[Config](ctx, c.api, get("/v1/config", nil))
}
