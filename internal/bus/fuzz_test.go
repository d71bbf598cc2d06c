package bus

import (
	"bytes"
	"slices"
	"testing"
)

// FuzzParts demands that a message arrives whole, whatever came before it.
func FuzzParts(f *testing.F) {
	f.Add([]byte("\x00a|\x02b|\x83c||\x05"), []byte("message"))
	f.Fuzz(func(t *testing.T, before, message []byte) {
		if len(message) == 0 {
			return
		}
		messages := join(slices.Concat(bytes.Split(before, []byte("|")), split(message)))
		if len(messages) == 0 || !bytes.Equal(messages[len(messages)-1], message) || len(slices.Concat(messages...)) > len(before)+len(message) {
			t.Fatalf("%q arrive", messages)
		}
	})
}
