package trust

import (
	"fmt"
	"regexp"
)

// Standing says whether a worker may work. The words are stored.
type Standing string

// The standings.
const (
	Approved Standing = "approved"
	Pending  Standing = "pending"
	Revoked  Standing = "revoked"
)

// Member is a worker that has joined.
type Member struct {
	Name string `cbor:"1,keyasint"`
	// Key is its public NATS key, and Credential the digest of its MachineToken.
	Key        string   `cbor:"2,keyasint"`
	Credential Digest   `cbor:"3,keyasint"`
	Standing   Standing `cbor:"4,keyasint"`
	// Since is when it got that standing, in Unix seconds, and From the address that it joined from.
	Since int64  `cbor:"5,keyasint,omitempty"`
	From  string `cbor:"6,keyasint,omitempty"`
	// Pilot is set if it joined with a token that was made for it alone.
	Pilot bool `cbor:"7,keyasint,omitempty"`
}

var workerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

// CheckWorkerName refuses a name that could not be a file's.
func CheckWorkerName(name string) error {
	if !workerName.MatchString(name) {
		return fmt.Errorf("%q cannot be a worker's name: use up to 100 letters, digits, dots, dashes and underscores, "+
			"starting with a letter or digit", name)
	}
	return nil
}
