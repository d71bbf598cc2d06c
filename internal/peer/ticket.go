package peer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"sheaf/internal/codec"
)

// TicketLife is how long a ticket holds.
const TicketLife = 10 * time.Minute

// Ticket is the server's leave to fetch some pieces from one worker. It is signed with that
// worker's secret, and reaches only the worker whose task needs them.
type Ticket struct {
	Blob   string `cbor:"1,keyasint"`
	Pieces []int  `cbor:"2,keyasint"`
	// Until is on the source's own monotonic clock, so no wall clock need be right.
	Until time.Duration `cbor:"3,keyasint"`
}

func signature(secret, data []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(data)
	return mac.Sum(nil)
}

// Sign gives the ticket as it is presented.
func (t Ticket) Sign(secret []byte) string {
	data := codec.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(append(signature(secret, data), data...))
}

func verify(text string, secret []byte) (t Ticket, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) < sha256.Size || !hmac.Equal(data[:sha256.Size], signature(secret, data[sha256.Size:])) {
		return t, false
	}
	err = codec.Unmarshal(data[sha256.Size:], &t)
	return t, err == nil
}
