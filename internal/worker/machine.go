package worker

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"sheaf/internal/owner"
	"sheaf/internal/probe"
	"sheaf/internal/wire"
)

// This file finds out what the machine has, and whether its owner is using it.

// watchOwner returns once it is known whether the owner is there.
func (w *Worker) watchOwner(ctx context.Context) {
	c := &w.config
	if c.Harvest.Reaction == "" {
		return
	}
	sensors := []owner.Sensor{owner.Paused()}
	for _, hours := range c.OwnerHours {
		sensors = append(sensors, hours.Sensor())
	}
	if c.OwnerCheck != "" {
		sensors = append(sensors, owner.Check(c.OwnerCheck, w.pool))
	} else {
		sensors = append(sensors, owner.Activity(c.Idle)...)
	}
	last := ""
	owner.Watch(ctx, &w.routines, sensors, func(why string) {
		if why != last && why != "" {
			c.Log.Info("the machine is in use, so tasks yield", "reason", why)
		} else if why != last {
			c.Log.Info("the machine is free again")
		}
		if last = why; why != "" {
			w.dismissPrograms(everyProgram)
		}
		w.update(func(now time.Duration) { w.state.SetOwner(now, why) })
	})
}

// describe probes the machine, and applies what the configuration overrides.
func (w *Worker) describe(ctx context.Context) (wire.Machine, error) {
	m, c := probe.Machine(), &w.config
	m.Resources, m.Labels, m.Shared, m.Version = c.Resources, c.Labels, c.Shared, c.Version
	m.AllowRoot, m.OwnerOnly, m.Ephemeral = c.AllowRoot, c.OwnerOnly, c.Ephemeral
	if c.Slots > 0 {
		m.Capacity.CPUs = c.Slots
	}
	if c.Memory > 0 {
		m.Capacity.Memory = c.Memory
	}
	if c.GPUs == nil || *c.GPUs > 0 {
		w.devices, m.GPUModel = probe.GPUs(ctx)
	}
	visible, restricted := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	if c.GPUs != nil {
		if restricted && len(w.devices) < *c.GPUs {
			return m, fmt.Errorf("--gpus %d is more than CUDA_VISIBLE_DEVICES=%s allows", *c.GPUs, visible)
		}
		for len(w.devices) < *c.GPUs {
			w.devices = append(w.devices, strconv.Itoa(len(w.devices)))
		}
		w.devices = w.devices[:*c.GPUs]
	}
	m.Capacity.GPUs = len(w.devices)
	w.hidesGPUs = !c.Private && (len(w.devices) > 0 || c.GPUs != nil || restricted)
	return m, nil
}
