// Package probe measures the machine that it runs on. A figure that cannot be
// had is zero.
package probe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"

	"sheaf/internal/disk"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// Host identifies this machine, the same for all its users and across reboots.
// The name is part of it because cloned machines and containers share an id.
func Host() string {
	name, _ := os.Hostname()
	var id string
	if runtime.GOOS == "linux" {
		// The library prefers an id that only root can read.
		data, _ := os.ReadFile("/etc/machine-id")
		id = string(data)
	} else {
		id, _ = host.HostID()
	}
	sum := sha256.Sum256([]byte("sheaf host\x00" + name + "\x00" + id))
	return hex.EncodeToString(sum[:12])
}

// UID identifies this process's account on this machine. It is "0" for root.
func UID() string {
	if uid := os.Geteuid(); uid >= 0 {
		return strconv.Itoa(uid)
	}
	if account, err := user.Current(); err == nil { // Windows has names, and no numbers
		return account.Uid
	}
	return ""
}

// Machine describes this machine, offering all its CPUs and memory. GPUs are
// probed apart.
func Machine() wire.Machine {
	m := wire.Machine{
		Host: Host(), UID: UID(), OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU(),
		// GOMAXPROCS starts as the cores that affinity and a cgroup's quota allow.
		Capacity:  policy.Resources{CPUs: runtime.GOMAXPROCS(0)},
		Cache:     int64(max(cpuid.CPU.Cache.L3, cpuid.CPU.Cache.L2, 0)),
		Benchmark: benchmark(),
	}
	m.Hostname, _ = os.Hostname()
	if memory, err := mem.VirtualMemory(); err == nil {
		m.Capacity.Memory = int64(memory.Total)
	}
	return m
}

// Vitals reads the figures that change. The free disk space is that under dir.
func Vitals(dir string) wire.Vitals {
	v := wire.Vitals{FreeDisk: disk.Free(dir), Clock: time.Now().UnixMicro()}
	if memory, err := mem.VirtualMemory(); err == nil {
		v.FreeMemory = int64(memory.Available)
	}
	if average, err := load.Avg(); err == nil {
		v.Load = average.Load1 / float64(runtime.NumCPU())
	}
	return v
}

// GPUs lists the NVIDIA devices that this process may use, as they are named in
// CUDA_VISIBLE_DEVICES, and gives the model of the first.
func GPUs(ctx context.Context) (devices []string, model string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	query := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
	query.WaitDelay = time.Second
	if out, err := query.Output(); err == nil {
		for line := range strings.Lines(strings.TrimSpace(string(out))) {
			if devices == nil {
				model = strings.TrimSpace(line)
			}
			devices = append(devices, strconv.Itoa(len(devices)))
		}
	}
	// A batch system that gave this worker some of the devices says so here.
	if visible, ok := os.LookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		devices = strings.FieldsFunc(visible, func(r rune) bool { return r == ',' || r == ' ' })
		if visible == "-1" || visible == "NoDevFiles" {
			devices = nil
		}
	}
	return devices, model
}

// benchmark is the speed of one core, in millions of steps a second of a loop
// that mixes integer, floating-point and cached memory work. It takes the best
// of several short runs, so a busy machine scores about as an idle one.
func benchmark() float64 {
	const steps, runs = 200_000, 8
	var table [4096]float64
	best := time.Duration(math.MaxInt64)
	for range runs {
		begin := time.Now()
		x, sum := uint64(88172645463325252), 0.0
		for range steps {
			x ^= x << 13
			x ^= x >> 7
			x ^= x << 17
			cell := &table[x%uint64(len(table))]
			*cell = *cell*0.5 + float64(x>>40)
			sum += *cell
		}
		runtime.KeepAlive(sum)
		best = min(best, max(time.Since(begin), time.Microsecond))
	}
	return math.Round(steps / best.Seconds() / 1e6)
}
