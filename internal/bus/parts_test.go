package bus

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func join(parts [][]byte) (messages [][]byte) {
	var j joiner
	for _, part := range parts {
		if message, whole := j.add(part); whole {
			messages = append(messages, message)
		}
	}
	return messages
}

func TestPartsJoinAgain(t *testing.T) {
	// The last size takes the parts' numbers round.
	for _, size := range []int{1, partSize, partSize + 1, 128*partSize + 1} {
		message := noise(size)
		if got := join(split(message)); len(got) != 1 || !bytes.Equal(got[0], message) {
			t.Errorf("%d bytes came out as %d other messages", size, len(got))
		}
	}
}

func TestMessageWithAPartMissingIsDropped(t *testing.T) {
	parts, next := split(noise(2*partSize+1)), noise(partSize+2)
	for lost := range parts {
		if got := join(slices.Concat(parts[:lost], parts[lost+1:], split(next))); len(got) != 1 || !bytes.Equal(got[0], next) {
			t.Errorf("without part %d: got %d messages, want only the next", lost, len(got))
		}
	}
}
