// Package match evaluates conditions: those of --require and --prefer on workers, and those of
// triggers. It is pure.
package match

import (
	"fmt"
	"regexp"

	"sheaf/internal/wire"
)

const (
	maxConditions = 32
	maxLength     = 4096
)

// Facts are the names that a condition can use.
type Facts struct {
	Name       string            `expr:"name"`
	Hostname   string            `expr:"hostname"`
	OS         string            `expr:"os"`
	Arch       string            `expr:"arch"`
	CPUs       int               `expr:"cpus"`
	Cores      int               `expr:"cores"`
	GPUs       int               `expr:"gpus"`
	GPUModel   string            `expr:"gpu_model"`
	Memory     int64             `expr:"memory"`
	FreeMemory int64             `expr:"free_memory"`
	FreeDisk   int64             `expr:"free_disk"`
	Cache      int64             `expr:"cache"`
	Load       float64           `expr:"load"`
	Benchmark  float64           `expr:"benchmark"`
	Latency    float64           `expr:"latency"`
	Labels     map[string]string `expr:"labels"`

	KiB, MiB, GiB, TiB int64
}

const names = "name, hostname, os, arch, cpus, cores, gpus, gpu_model, memory, free_memory, free_disk, " +
	"cache, load, benchmark, latency and labels.NAME"

// vitals matches the names of the figures that change, and $env, through which any can be read.
var vitals = regexp.MustCompile(`\b(free_memory|free_disk|load|latency)\b|\$env`)

// FactsOf describes a worker.
func FactsOf(name string, m *wire.Machine, v wire.Vitals) *Facts {
	return &Facts{
		Name: name, Hostname: m.Hostname, OS: m.OS, Arch: m.Arch,
		CPUs: m.Capacity.CPUs, Cores: m.Cores, GPUs: m.Capacity.GPUs, GPUModel: m.GPUModel,
		Memory: m.Capacity.Memory, FreeMemory: v.FreeMemory, FreeDisk: v.FreeDisk, Cache: m.Cache,
		Load: v.Load, Benchmark: m.Benchmark, Latency: v.Latency.Seconds(), Labels: m.Labels,
		KiB: 1 << 10, MiB: 1 << 20, GiB: 1 << 30, TiB: 1 << 40,
	}
}

// Condition is an expression about a worker.
type Condition struct {
	Text string
	// Varies is set if the condition reads a figure that changes by itself.
	Varies bool
	*Expression[Facts]
}

// Compile checks and compiles conditions.
func Compile(texts []string) ([]Condition, error) {
	if len(texts) > maxConditions {
		return nil, fmt.Errorf("a job can have %d conditions of each kind, and this one has %d", maxConditions, len(texts))
	}
	conditions := make([]Condition, len(texts))
	for i, text := range texts {
		if len(text) > maxLength {
			return nil, fmt.Errorf("a condition is longer than the limit of %d bytes", maxLength)
		}
		expression, err := NewExpression[Facts](text, "int", "float", "len", "lower", "upper")
		if err != nil {
			return nil, fmt.Errorf("the condition '%s' is wrong: %w; it can compare %s, as in 'os == \"linux\" && memory >= 8*GiB'",
				text, err, names)
		}
		conditions[i] = Condition{text, vitals.MatchString(text), expression}
	}
	return conditions, nil
}
