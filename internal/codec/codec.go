// Package codec is the binary encoding of everything that Sheaf stores or
// sends between its own processes: CBOR, with fields keyed by number.
//
// A field's number is for ever. Fields may be added, and an old number is
// never given another meaning.
package codec

import (
	"cmp"
	"fmt"
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// Strings travel as byte strings, because commands, paths and items need not
// be UTF-8.
var (
	encoding = must(cbor.EncOptions{String: cbor.StringToByteString, Sort: cbor.SortCoreDeterministic}.EncMode())
	decoding = must(cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed,
		MaxArrayElements:   math.MaxInt32,
		MaxMapPairs:        math.MaxInt32,
	}.DecMode())
)

// Marshal encodes v. It panics on a type that has no encoding, which is a
// mistake in the program and not in its input.
func Marshal(v any) []byte { return must(encoding.Marshal(v)) }

// Unmarshal decodes data into v.
func Unmarshal(data []byte, v any) error { return decoding.Unmarshal(data, v) }

// NewEncoder writes a sequence of values to w, each in one Write.
func NewEncoder(w io.Writer) *cbor.Encoder { return encoding.NewEncoder(w) }

// NewDecoder reads a sequence of values from r.
func NewDecoder(r io.Reader) *cbor.Decoder { return decoding.NewDecoder(r) }

// CheckVersion refuses a stored format that is newer than this program.
func CheckVersion(what string, found, known int) error {
	if found > known {
		return fmt.Errorf("%s has format version %d, and this sheaf reads up to %d: use a newer sheaf", what, found, known)
	}
	return nil
}

// UnmarshalVersioned decodes data into v, of which version is a field. A newer format is refused by
// name, also if it no longer fits v.
func UnmarshalVersioned(what string, data []byte, v any, version *int, known int) error {
	err := Unmarshal(data, v)
	return cmp.Or(CheckVersion(what, *version, known), err)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
