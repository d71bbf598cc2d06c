package skeleton

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"sync"
	"time"

	"sheaf/client"
)

// Func is what skeletons take and make. Any function of this form will do, but only
// one from [Define] leaves the calling program.
type Func[In, Out any] func(context.Context, In) (Out, error)

// function is a defined function, with its types hidden behind their encoding.
type function struct {
	name string
	// spec has what the options have set.
	spec client.JobSpec
	run  func(ctx context.Context, argument []byte) ([]byte, error)
}

// functions maps a name to its *function.
var functions sync.Map

var functionName = regexp.MustCompile(`^\pL[\pL\d_.-]{0,63}$`)

// Define returns a function that runs fn on a slot, and waits for it. Call Define at
// package level, so that the copies of the program on workers know fn too.
//
// A call may run more than once, even at the same time: see [NoCopies]. Called with the
// context of another defined function, it runs in place, on that function's slot. Called
// with a context that does not come from [Run], it runs on local cores.
//
// Define panics if the name is taken or is not a word, or if In or Out has data that
// gob would lose, such as an unexported field.
func Define[In, Out any](name string, fn func(context.Context, In) (Out, error), options ...Option) Func[In, Out] {
	f := &function{name: name, spec: client.JobSpec{CPUs: 1, Replicate: "on"}}
	f.run = func(ctx context.Context, argument []byte) ([]byte, error) {
		in, err := decode[In]("argument", argument)
		if err != nil {
			return nil, err
		}
		out, err := fn(ctx, in)
		if err != nil {
			return nil, err
		}
		return encode("result", out)
	}
	for _, option := range options {
		option(f)
	}
	if err := f.register(reflect.TypeFor[In](), reflect.TypeFor[Out]()); err != nil {
		panic(fmt.Sprintf("skeleton.Define(%q): %v", name, err))
	}
	return func(ctx context.Context, in In) (out Out, err error) {
		if ctx.Err() != nil {
			return out, context.Cause(ctx)
		}
		value, err := placeOf(ctx).call(ctx, f, func() ([]byte, error) {
			argument, err := encode("argument", in)
			return argument, f.blame(err)
		})
		if err != nil {
			return out, err
		}
		out, err = decode[Out]("result", value)
		return out, f.blame(err)
	}
}

func (f *function) register(types ...reflect.Type) error {
	if !functionName.MatchString(f.name) {
		return errors.New("a name is a letter and up to 63 more letters, digits, dots, dashes or underscores")
	}
	if s := f.spec; s.CPUs < 1 || s.Retries < 0 || s.Memory < 0 || s.TimeLimit < 0 {
		return errors.New("CPUs must be at least 1, and Retries, Memory and TimeLimit cannot be negative")
	}
	for _, t := range types {
		if err := checkType(t, t.String(), map[reflect.Type]bool{}); err != nil {
			return err
		}
	}
	if _, taken := functions.LoadOrStore(f.name, f); taken {
		return errors.New("another function has that name")
	}
	return nil
}

// blame puts the function's name before an error, if there is one.
func (f *function) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// Option says what each call of a defined function needs.
type Option func(*function)

// Retries runs a call that fails up to n more times. The default is 0. A call whose
// worker is lost runs again regardless.
func Retries(n int) Option { return func(f *function) { f.spec.Retries = n } }

// CPUs makes a call take n slots of one machine, or all the local ones if there are
// fewer. Skeletons inside the function then run n calls at a time.
func CPUs(n int) Option { return func(f *function) { f.spec.CPUs = n } }

// Memory reserves that many bytes of a worker for a call, and limits the process to
// them. It has no effect on local cores.
func Memory(bytes int64) Option { return func(f *function) { f.spec.Memory = bytes } }

// TimeLimit fails a call that has run for longer than d.
func TimeLimit(d time.Duration) Option {
	return func(f *function) { f.spec.TimeLimit = client.Seconds(d.Seconds()) }
}

// Require keeps calls to the workers that meet a condition, written as for
// `sheaf run --require`. It can be repeated, and has no effect on local cores.
func Require(condition string) Option {
	return func(f *function) { f.spec.Require = append(f.spec.Require, condition) }
}

// NoCopies keeps a slow call from being raced by a copy on another worker. It is for
// functions with side effects.
func NoCopies() Option { return func(f *function) { f.spec.Replicate = "off" } }
