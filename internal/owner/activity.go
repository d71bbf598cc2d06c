package owner

import (
	"context"
	"errors"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"sheaf/internal/proc"
)

// busyShare is the share of the machine's CPU time above which others are using it.
const busyShare = 0.8

// Activity returns the built-in sensors. The machine is in use until there has been
// no input, and no heavy use of its CPUs by others, for the idle time.
func Activity(idle time.Duration) []Sensor {
	load := &foreignLoad{read: readCPU, idle: idle}
	return append(inputSensors(idle), Sensor{"the CPU meter", load.sense})
}

// cpuReading is CPU time so far, in seconds: all that there was, what was used, and
// what this process and its tasks used.
type cpuReading struct{ total, busy, own float64 }

func readCPU(ctx context.Context) (cpuReading, error) {
	times, err := cpu.TimesWithContext(ctx, false)
	if err != nil || len(times) == 0 {
		return cpuReading{}, errors.Join(err, errors.New("no CPU times"))
	}
	t := times[0]
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq
	return cpuReading{busy + t.Idle + t.Iowait, busy, proc.OwnCPU().Seconds()}, nil
}

type foreignLoad struct {
	read     func(context.Context) (cpuReading, error)
	idle     time.Duration
	last     cpuReading
	lastBusy time.Time
}

func (f *foreignLoad) sense(ctx context.Context) (string, error) {
	now, err := f.read(ctx)
	if err != nil {
		return "", err
	}
	// Our own sum falls if a process is reaped while it is being read. That second
	// tells nothing, and the next makes up for it.
	if own := now.own - f.last.own; own >= 0 && f.last.total > 0 && now.busy-f.last.busy-own > busyShare*(now.total-f.last.total) {
		f.lastBusy = time.Now()
	}
	if f.last = now; !f.lastBusy.IsZero() && time.Since(f.lastBusy) < f.idle {
		return "other programs are using over 80% of the CPU", nil
	}
	return "", nil
}
