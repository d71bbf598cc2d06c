package clientx

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/rest"
)

// Activity is how busy the whole grid has been, since its leader started and for up to a day.
type Activity struct {
	// Step is the time that each of the Points stands for, but for the last, which is the present.
	// A private grid has only that.
	Step   client.Seconds  `json:"step"`
	Points []ActivityPoint `json:"points"`
}

// ActivityPoint has the means over one step that ends At.
type ActivityPoint struct {
	At time.Time `json:"at"`
	// Slots are those of the workers that take tasks, and SlotsUsed those that tasks have.
	Slots     float64 `json:"slots"`
	SlotsUsed float64 `json:"slots_used"`
	// Waiting counts the tasks that have not started, and Finished those that succeed in a second.
	Waiting  float64 `json:"waiting"`
	Finished float64 `json:"finished"`
}

// Activity returns the last so much time, in up to 240 points.
func (c Client) Activity(ctx context.Context, last time.Duration) (*Activity, error) {
	return rest.Call[Activity](ctx, c.api, get("/v1/activity", url.Values{"seconds": {fmt.Sprint(int64(last.Seconds()))}}))
}

// Availability is when in the week a worker has been connected and free of its owner.
type Availability struct {
	Worker string `json:"worker"`
	// Hours has a share from 0 to 1 for each of the 168 hours from Monday's midnight. It is nil for one
	// that has not come round since the worker joined.
	Hours []*float64 `json:"hours"`
}

// Availability covers the last five weeks, by the hours of a time zone. With no worker's name it is
// the mean of all.
func (c Client) Availability(ctx context.Context, worker string, zone *time.Location) (*Availability, error) {
	query := url.Values{"worker": {worker}, "zone": {calendar.ZoneOf(zone, time.Now()).String()}}
	return rest.Call[Availability](ctx, c.api, get("/v1/availability", query))
}
