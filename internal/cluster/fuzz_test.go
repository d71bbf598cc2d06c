//go:build linux

package cluster

import (
	"testing"

	"sheaf/internal/fuzztest"
)

// FuzzSubject holds the pieces of an edition to its size.
func FuzzSubject(f *testing.F) {
	f.Add("ab.abcd.e1.whole.1048577-1700000000")
	f.Add("ab.abcd.e1.part.0")
	f.Add(fenceSubject)
	f.Fuzz(func(t *testing.T, subject string) {
		name, e := parseSubject(subject)
		last := e.pieces() - 1
		if e.size < 0 || e.size <= 1<<50 && (last*pieceSize+e.length(last) != e.size || e.length(last) < min(e.size, 1)) {
			t.Fatalf("%d bytes are %d pieces, and the last has %d", e.size, e.pieces(), e.length(last))
		}
		if again, same := parseSubject(e.subject(last)); again != name || same != e {
			t.Fatalf("%+v is read back as %+v", e, same)
		}
	})
}

func FuzzCharter(f *testing.F) {
	sample, _ := NewCharter(Server{ID: "a", Addresses: []string{"127.0.0.1:1"}}, false).Remove("b").Encode()
	f.Add(sample)
	f.Fuzz(func(t *testing.T, data []byte) {
		c, ok := fuzztest.Parse(t, data, DecodeCharter)
		if !ok {
			return
		}
		c, _, err := c.Admit(Server{ID: "newcomer", Addresses: []string{"127.0.0.1:2"}}, func(Server) bool { return true })
		if _, found := c.Find("newcomer"); !fuzztest.Refused(t, string(data), err) && !found {
			t.Fatalf("%+v lacks the server that it has admitted", c)
		}
	})
}
