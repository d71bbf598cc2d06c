package skeleton

import (
	"reflect"
	"testing"

	"sheaf/internal/fuzztest"
)

// FuzzValue gives a coder any bytes between two uses, which must not affect the second.
func FuzzValue(f *testing.F) {
	type record struct {
		Name   string
		Counts []int
	}
	sample := record{"a", []int{1, 200}}
	c, _ := newCoder[record]("argument")
	sound, err := c.encode(sample)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sound)
	f.Add(sound[:len(sound)-2])
	f.Fuzz(func(t *testing.T, data []byte) {
		c, _ := newCoder[record]("argument")
		for i, data := range [][]byte{sound, data, sound} {
			if got, ok := fuzztest.Parse(t, data, c.decode); i != 1 && (!ok || !reflect.DeepEqual(got, sample)) {
				t.Fatalf("use %d gives %+v", i+1, got)
			}
		}
	})
}
