package skeleton

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"sheaf/internal/resident"
)

const (
	// nilValue stands for a nil pointer, which gob cannot encode. No gob begins with it.
	nilValue = "\x00"
	// maxReused keeps encoders and decoders with large buffers out of the pools.
	maxReused = 64 << 10
)

// coder turns values into gobs and back. Each gob stands alone, since any process may be the
// one to read it: it is a preamble of messages that define types, and then the value's message.
//
// Writing a preamble and compiling it cost several times what a small value does. So encoders
// and decoders are reused, each with the preamble that it has been through.
type coder[T any] struct {
	// what is "argument" or "result".
	what string
	// varies is set if T holds an interface, whose types are defined in the midst of a value.
	varies             bool
	encoders, decoders sync.Pool
}

type encoder struct {
	*gob.Encoder
	out      bytes.Buffer
	preamble []byte
}

type decoder struct {
	*gob.Decoder
	in       bytes.Reader
	preamble []byte
}

func newCoder[T any](what string) (*coder[T], error) {
	c, t, seen := &coder[T]{what: what}, reflect.TypeFor[T](), map[reflect.Type]bool{}
	err := checkType(t, t.String(), seen)
	for part := range seen {
		c.varies = c.varies || part.Kind() == reflect.Interface
	}
	return c, err
}

func (c *coder[T]) encode(value T) ([]byte, error) {
	if v := reflect.ValueOf(&value).Elem(); v.Kind() == reflect.Pointer && v.IsNil() {
		return []byte(nilValue), nil
	}
	e, used := c.encoders.Get().(*encoder)
	if !used {
		e = new(encoder)
		e.Encoder = gob.NewEncoder(&e.out)
	}
	e.out.Write(e.preamble)
	if err := e.Encode(&value); err != nil {
		return nil, fmt.Errorf("encoding the %s: %w", c.what, err)
	}
	data := e.out.Bytes()
	if len(data) > resident.MaxValue {
		return nil, fmt.Errorf("the %s takes %d bytes, and the limit is %d MiB", c.what, len(data), resident.MaxValue>>20)
	}
	if c.varies || len(data) > maxReused {
		return data, nil
	}
	if data = slices.Clone(data); !used {
		e.preamble = slices.Clone(preambleOf(data))
	}
	e.out.Reset()
	c.encoders.Put(e)
	return data, nil
}

func (c *coder[T]) decode(data []byte) (value T, err error) {
	if string(data) == nilValue {
		return value, nil
	}
	preamble := preambleOf(data)
	d, used := c.decoders.Get().(*decoder)
	// Another process may have numbered the types differently.
	if used && bytes.Equal(d.preamble, preamble) {
		d.in.Reset(data[len(preamble):])
	} else {
		d = &decoder{preamble: slices.Clone(preamble)}
		d.in.Reset(data)
		d.Decoder = gob.NewDecoder(&d.in)
	}
	if err := d.Decode(&value); err != nil {
		return value, fmt.Errorf("decoding the %s: %w", c.what, err)
	}
	if !c.varies && len(data) <= maxReused {
		c.decoders.Put(d)
	}
	return value, nil
}

// preambleOf returns all but the last message of a gob. Each begins with its length: one byte
// if that is below 128, and otherwise a negated count of the big-endian bytes that follow.
func preambleOf(data []byte) []byte {
	for rest := data; len(rest) > 0; {
		head, size := 1, uint64(rest[0])
		if size >= 128 {
			head, size = min(1+int(-rest[0]), len(rest)), 0
			for _, b := range rest[1:head] {
				size = size<<8 | uint64(b)
			}
		}
		if size >= uint64(len(rest)-head) {
			return data[:len(data)-len(rest)]
		}
		rest = rest[head+int(size):]
	}
	return nil
}
