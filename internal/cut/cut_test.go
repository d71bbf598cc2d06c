package cut

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"sheaf/internal/blob"
)

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

// If these boundaries move, every user uploads everything again.
func TestBoundariesStayWhereTheyAre(t *testing.T) {
	var sizes []int64
	var joined []byte
	err := Segments(noise(5e6), func(s blob.Segment, data []byte) error {
		sizes, joined = append(sizes, s.Size), append(joined, data...)
		return nil
	})
	whole, _ := io.ReadAll(noise(5e6))
	if got, want := fmt.Sprint(sizes), "[1658047 593107 638888 842024 662559 605375]"; err != nil || got != want || !bytes.Equal(joined, whole) {
		t.Errorf("the segments have the sizes %s (%v), want %s", got, err, want)
	}
	var ends []int
	for i, total := 0, int64(0); i < 500; i++ {
		if total += 10_000; Large.Ends(total, fmt.Sprint("dir/", i), 10_000) {
			ends, total = append(ends, i), 0
		}
	}
	if got, want := fmt.Sprint(ends), "[42 69 124 189 257 376 436]"; got != want {
		t.Errorf("the packs end at %s, want %s", got, want)
	}
}

func TestSegmentsStopAtAnError(t *testing.T) {
	broken := errors.New("broken")
	if err := Segments(io.MultiReader(noise(3e6), iotest.ErrReader(broken)), func(blob.Segment, []byte) error { return nil }); !errors.Is(err, broken) {
		t.Errorf("reading: got %v", err)
	}
	if err := Segments(noise(1<<60), func(blob.Segment, []byte) error { return broken }); !errors.Is(err, broken) {
		t.Errorf("visiting: got %v", err)
	}
}
