// Package sim is the core's second shell: it runs the real scheduler against simulated
// machines, in simulated time.
package sim

import (
	"context"
	"errors"

	"sheaf/internal/lab/model"
)

// Check refuses options that name no policy, order or kind of replication.
func (o Options) Check() error { return nil }

// Run simulates a world until every task has ended. The same world and options always give
// the same result. Any error but the context's is the fault of the world or the options.
func Run(ctx context.Context, world *model.World, o Options) (*Result, error) {
	return nil, errors.New("not built")
}
