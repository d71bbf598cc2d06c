// Package trust holds a grid's identities: its certificate authority, its users and
// workers, the tokens that it has issued, and the signatures of jobs.
package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"sheaf/internal/codec"
)

// Kind says what a token is good for. The words are stored.
type Kind string

// The kinds of token.
const (
	// JoinToken admits workers.
	JoinToken Kind = "worker"
	// UserToken acts as a user, and can be exchanged for a login.
	UserToken Kind = "user"
	// MachineToken is one worker's own credential for the HTTP API.
	MachineToken Kind = "machine"
	// ServerToken admits servers, and so gives the grid's keys away.
	ServerToken Kind = "server"
	// ClusterToken is the credential that a grid's servers have among themselves.
	ClusterToken Kind = "cluster"
)

// tokenPrefix carries the format's version, and lets secret scanners spot tokens.
const (
	tokenPrefix  = "sheaf1_"
	tokenVersion = 1
)

// Token is a secret, with all that is needed to reach and recognise its grid.
type Token struct {
	Kind      Kind     `cbor:"1,keyasint"`
	Addresses []string `cbor:"2,keyasint"`
	Pin       Pin      `cbor:"3,keyasint"`
	Secret    []byte   `cbor:"4,keyasint"`
	// Key is the seed of a login's key for signing jobs. It is never sent: see [Token.Bearer].
	Key []byte `cbor:"5,keyasint,omitempty"`
}

// Digest is the hash of a token's secret, which is all that the grid stores.
type Digest [sha256.Size]byte

// ID is how listings and the audit log name a token. It tells nothing of the secret.
func (d Digest) ID() string { return hex.EncodeToString(d[:6]) }

// NewToken returns a token with a fresh secret.
func NewToken(kind Kind, pin Pin, addresses []string) Token {
	t := Token{Kind: kind, Addresses: addresses, Pin: pin, Secret: make([]byte, 20)}
	rand.Read(t.Secret)
	return t
}

// Digest hashes the secret.
func (t Token) Digest() Digest { return sha256.Sum256(t.Secret) }

// Encode gives the token as users pass it around.
func (t Token) Encode() string {
	data := codec.Marshal(t)
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// Bearer gives the token as the server is shown it.
func (t Token) Bearer() string {
	t.Key = nil
	return t.Encode()
}

// ParseToken reads a token. White space, as from a wrapped line, is ignored.
func ParseToken(text string) (Token, error) {
	text = strings.Join(strings.Fields(text), "")
	body, ok := strings.CutPrefix(text, tokenPrefix)
	if !ok {
		var version int
		if _, err := fmt.Sscanf(text, "sheaf%3d_", &version); err == nil && version > tokenVersion {
			return Token{}, codec.CheckVersion("the token", version, tokenVersion)
		}
		return Token{}, errors.New("that is not a Sheaf token, which starts with " + tokenPrefix + ": make one with `sheaf token` beside the server")
	}
	var t Token
	data, err := base64.RawURLEncoding.DecodeString(body)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) ||
		codec.Unmarshal(data[:end], &t) != nil {
		return Token{}, errors.New("the token is cut short or mistyped: copy it again, whole")
	}
	return t, nil
}
