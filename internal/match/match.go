// Package match evaluates --require and --prefer conditions on workers. It is
// pure.
package match

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"sheaf/internal/wire"
)

// Limits that keep a condition cheap enough to evaluate at every heartbeat.
const (
	MaxConditions = 32
	maxLength     = 4096
	maxNodes      = 1000
	memoryBudget  = 10_000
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

var vitals = regexp.MustCompile(`\b(free_memory|free_disk|load|latency)\b`)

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

// Condition is a compiled expression.
type Condition struct {
	Text string
	// Varies is set if the condition reads a figure that changes by itself.
	Varies  bool
	program *vm.Program
}

// Compile checks and compiles conditions.
func Compile(texts []string) ([]Condition, error) {
	if len(texts) > MaxConditions {
		return nil, fmt.Errorf("a job can have %d conditions of each kind, and this one has %d", MaxConditions, len(texts))
	}
	options := []expr.Option{expr.Env(&Facts{}), expr.AsBool(), expr.MaxNodes(maxNodes), expr.DisableAllBuiltins()}
	for _, builtin := range []string{"int", "float", "len", "lower", "upper"} {
		options = append(options, expr.EnableBuiltin(builtin))
	}
	conditions := make([]Condition, len(texts))
	for i, text := range texts {
		if len(text) > maxLength {
			return nil, fmt.Errorf("a condition is longer than the limit of %d bytes", maxLength)
		}
		program, err := expr.Compile(text, options...)
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return nil, fmt.Errorf("the condition '%s' is wrong: %s; it can compare %s, as in 'os == \"linux\" && memory >= 8*GiB'",
				text, cause, names)
		}
		conditions[i] = Condition{text, vitals.MatchString(text), program}
	}
	return conditions, nil
}

// Holds reports whether the condition is true of a worker. One that cannot be
// evaluated, such as int() of a missing label, is false.
func (c Condition) Holds(facts *Facts) bool {
	machine := vm.VM{MemoryBudget: memoryBudget}
	value, err := machine.Run(c.program, facts)
	return err == nil && value == true
}
