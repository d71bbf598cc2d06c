package wire

import (
	"errors"
	"fmt"
	"slices"

	"sheaf/internal/spec"
)

// The length limits of Result.Error and Result.Signal.
const (
	MaxError  = 2048
	MaxSignal = 16
)

// Validate refuses a report that no sound worker would send.
func (r *Report) Validate() error {
	if r.Hello != nil {
		if has := r.Hello.Machine.Capacity; has.CPUs < 1 || has.CPUs > spec.MaxCount || has.GPUs < 0 || has.Memory < 0 {
			return fmt.Errorf("it offers %+v", has)
		}
		for name, count := range r.Hello.Machine.Resources {
			if err := spec.CheckResource(name, count); err != nil {
				return err
			}
		}
	}
	if len(r.Owner) > MaxError {
		return errors.New("its account of its owner is too long")
	}
	for i := range r.Results {
		result := &r.Results[i]
		if result.Outcome < Succeeded || result.Outcome > lastOutcome || result.Outcome == Lost || len(result.Error) > MaxError || len(result.Signal) > MaxSignal {
			return errors.New("a result has an impossible outcome")
		}
		if t := result.Inputs; t != nil && min(t.FromServer, t.FromPeers, int64(t.Wait)) < 0 {
			return errors.New("a result has an impossible transfer")
		}
		if len(result.Parts) > spec.MaxBatch || slices.ContainsFunc(result.Parts, func(p Part) bool { return p.Size < 0 || p.Size > 1<<50 || len(p.Error) > MaxError }) {
			return errors.New("a result has an impossible part")
		}
		for _, log := range result.Streams() {
			if len(log.Data) > MaxInline || log.Size < 0 || log.Offset < 0 || len(log.Blob) > 64 ||
				(log.Size > 0) != (log.Blob != "") || log.Size > 0 && len(log.Data) > 0 {
				return errors.New("a result has an impossible log")
			}
		}
	}
	return nil
}
