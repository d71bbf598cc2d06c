package match

import (
	"errors"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
)

// Limits that keep an expression cheap enough to evaluate at every heartbeat.
const (
	maxNodes     = 1000
	memoryBudget = 10_000
)

// Expression is a question about some facts, which are the fields of a struct.
type Expression[F any] struct{ program *vm.Program }

// NewExpression compiles a text that may call only the given built-in functions. An error is one line.
func NewExpression[F any](text string, builtins ...string) (*Expression[F], error) {
	options := []expr.Option{expr.Env(new(F)), expr.AsBool(), expr.MaxNodes(maxNodes), expr.DisableAllBuiltins()}
	for _, builtin := range builtins {
		options = append(options, expr.EnableBuiltin(builtin))
	}
	program, err := expr.Compile(text, options...)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, errors.New(cause)
	}
	return &Expression[F]{program}, nil
}

// Holds is false for an expression that is nil, or cannot be evaluated, as int() of a missing label cannot.
func (e *Expression[F]) Holds(facts *F) bool {
	if e == nil {
		return false
	}
	machine := vm.VM{MemoryBudget: memoryBudget}
	value, err := machine.Run(e.program, facts)
	return err == nil && value == true
}
