// Package fuzztest has what the fuzz targets ask of every parser.
package fuzztest

import (
	"hash/crc32"
	"runtime/metrics"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	// A parser may allocate baseBytes, and bytesEach for each byte of its input. What copies its input
	// over and over exceeds that once the input has swollenBytes.
	baseBytes    = 64 << 20
	bytesEach    = 4 << 10
	swollenBytes = 128 << 10
	// One input in swellEvery is also tried at that size.
	swellEvery = 512
)

// Parse calls a parser, and reports whether that took the input. The test fails if the parser
// allocates out of proportion to the input, or refuses it without a cause that can be read.
//
// Fuzzed inputs are short, so the parser is now and then also given one with a part repeated many times.
func Parse[In ~string | ~[]byte, T any](t *testing.T, input In, parse func(In) (T, error)) (T, bool) {
	t.Helper()
	if lot := crc32.ChecksumIEEE([]byte(input)); lot%swellEvery == 0 && len(input) > 0 {
		text := string(input)
		from := int(lot>>16) % len(text)
		part := text[from:min(from+1+int(lot>>12&15), len(text))]
		bounded(t, In(text[:from]+strings.Repeat(part, swollenBytes/len(part))+text[from:]), parse)
	}
	return bounded(t, input, parse)
}

func bounded[In ~string | ~[]byte, T any](t *testing.T, input In, parse func(In) (T, error)) (T, bool) {
	t.Helper()
	before := allocated()
	result, err := parse(input)
	if used := allocated() - before; used > baseBytes+bytesEach*uint64(len(input)) {
		t.Fatalf("%d MiB were allocated for the %d bytes of %.300q", used>>20, len(input), input)
	}
	return result, !Refused(t, string(input), err)
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Refused reports whether there is an error. The test fails if that is empty, is wrongly formatted, or
// passes on a panic.
func Refused(t *testing.T, input string, err error) bool {
	t.Helper()
	if err == nil {
		return false
	}
	text := err.Error()
	if strings.TrimSpace(text) == "" || strings.Contains(text, "%!") && !strings.Contains(input, "%") ||
		strings.Contains(text, "runtime error") && !strings.Contains(input, "runtime error") {
		t.Fatalf("%.300q is refused with %q", input, text)
	}
	return true
}

// Words lets the fuzzer, which changes bytes, write the words of a format. It replaces each byte that
// is no part of UTF-8 by one of them, but for the two of a byte-order mark in UTF-16.
func Words(text string, words []string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 && text[0] < 0xfe {
			out.WriteString(words[int(text[0])%len(words)])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// YAML has words of its syntax.
var YAML = []string{"\n", "\n  ", "\n  - ", ": ", ", ", "{}", "[]", "{a: b}", "[a]", "&a ", "*a", "<<: ", "!!null ", "!!map ", "! ", "~", "|\n  ", "\n---\n", "? "}
