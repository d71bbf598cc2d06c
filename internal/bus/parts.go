package bus

import "slices"

// A message to a worker has no size limit, since the core does not know how long
// its tasks' values are. It travels in parts, each behind one byte that holds its
// number modulo 127, counted from 1 for all but the first, and in the top bit
// whether it is the last.
const (
	partSize = 512 << 10
	lastPart = 0x80
)

func partNumber(i int) byte {
	if i == 0 {
		return 0
	}
	return byte(1 + i%127)
}

func split(message []byte) [][]byte {
	var parts [][]byte
	for chunk := range slices.Chunk(message, partSize) {
		parts = append(parts, append([]byte{partNumber(len(parts))}, chunk...))
	}
	parts[len(parts)-1][0] |= lastPart
	return parts
}

// joiner puts parts together again. A message with a part missing is dropped.
type joiner struct {
	message []byte
	next    int
}

func (j *joiner) add(part []byte) (message []byte, whole bool) {
	if len(part) == 0 {
		return nil, false
	}
	number := part[0] &^ lastPart
	if number == 0 || number != partNumber(j.next) {
		*j = joiner{}
		if number != 0 {
			return nil, false
		}
	}
	j.message, j.next = append(j.message, part[1:]...), j.next+1
	if part[0]&lastPart == 0 {
		return nil, false
	}
	message, *j = j.message, joiner{}
	return message, true
}
