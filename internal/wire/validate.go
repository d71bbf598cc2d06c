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
		if err := r.Hello.Machine.validate(); err != nil {
			return err
		}
	}
	if len(r.Owner) > MaxError {
		return errors.New("its account of its owner is too long")
	}
	if r.Vitals != nil && !isFigure(r.Vitals.Load) {
		return fmt.Errorf("its load is %g", r.Vitals.Load)
	}
	for i := range r.Results {
		if err := r.Results[i].validate(); err != nil {
			return err
		}
	}
	return nil
}

// isFigure is false for what would spoil a sum, or has no form in JSON.
func isFigure(n float64) bool { return n >= 0 && n <= 1e18 }

func (m *Machine) validate() error {
	if has := m.Capacity; has.CPUs < 1 || has.CPUs > spec.MaxCount || has.GPUs < 0 || has.GPUs > spec.MaxCount || has.Memory < 0 {
		return fmt.Errorf("it offers %+v", has)
	} else if !isFigure(m.Benchmark) {
		return fmt.Errorf("its benchmark is %g", m.Benchmark)
	}
	for name, count := range m.Resources {
		if err := spec.CheckResource(name, count); err != nil {
			return err
		}
	}
	return nil
}

func (r *Result) validate() error {
	if r.Outcome < Succeeded || r.Outcome > lastOutcome || r.Outcome == Lost || len(r.Error) > MaxError || len(r.Signal) > MaxSignal {
		return errors.New("a result has an impossible outcome")
	}
	if t := r.Inputs; t != nil && min(t.FromServer, t.FromPeers, int64(t.Wait)) < 0 {
		return errors.New("a result has an impossible transfer")
	}
	if len(r.Parts) > spec.MaxBatch || slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Size < 0 || p.Size > 1<<50 || len(p.Error) > MaxError }) {
		return errors.New("a result has an impossible part")
	}
	for _, log := range r.Streams() {
		if len(log.Data) > MaxInline || log.Size < 0 || log.Offset < 0 || len(log.Blob) > 64 ||
			(log.Size > 0) != (log.Blob != "") || log.Size > 0 && len(log.Data) > 0 {
			return errors.New("a result has an impossible log")
		}
	}
	return nil
}
