package trust

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"sheaf/internal/codec"
	"sheaf/internal/spec"
)

// NewKey makes a key to sign jobs with: the seed for [Token.Key], and the public half for [Grant.Key].
func NewKey() (seed, public []byte) {
	seed = make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return seed, ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey)
}

// IsKey reports whether some bytes can be the public half of such a key.
func IsKey(public []byte) bool { return len(public) == ed25519.PublicKeySize }

// Fingerprint is short for a public key, for people to compare.
func Fingerprint(public []byte) string {
	sum := sha256.Sum256(public)
	return hex.EncodeToString(sum[:8])
}

// statement is what a signature covers: the templates that a worker runs, so that it has only
// to compare bytes. Signatures are stored, so whatever is added here must be omitted when empty.
type statement struct {
	Grid     Pin             `cbor:"1,keyasint"`
	Command  []spec.Template `cbor:"2,keyasint,omitempty"`
	Env      []string        `cbor:"3,keyasint,omitempty"`
	Dir      string          `cbor:"4,keyasint,omitempty"`
	Inputs   string          `cbor:"5,keyasint,omitempty"`
	Bundles  []string        `cbor:"6,keyasint,omitempty"`
	Outputs  []spec.Template `cbor:"7,keyasint,omitempty"`
	Saved    []spec.Template `cbor:"8,keyasint,omitempty"`
	Save     []spec.Template `cbor:"9,keyasint,omitempty"`
	Restore  []spec.Template `cbor:"10,keyasint,omitempty"`
	Resident bool            `cbor:"11,keyasint,omitempty"`
	Leeway   spec.Leeway     `cbor:"12,keyasint"`
	// With either of these, a task runs what is sent to it later.
	Interactive bool `cbor:"13,keyasint,omitempty"`
	Parallel    bool `cbor:"14,keyasint,omitempty"`

	Streams [2]spec.Template `cbor:"15,keyasint,omitzero"`
	Script  string           `cbor:"16,keyasint,omitempty"`
}

func stated(grid Pin, run *spec.Run, leeway spec.Leeway) []byte {
	s := statement{Grid: grid, Command: run.Command, Env: run.Env, Dir: run.Dir, Inputs: run.Inputs, Resident: run.Resident, Leeway: leeway}
	s.Interactive, s.Parallel, s.Streams, s.Script = run.Interactive(), run.Parallel, run.Streams, run.Script
	for _, b := range run.Bundles {
		s.Bundles = append(s.Bundles, b.Name)
	}
	for _, o := range run.Outputs {
		s.Outputs = append(s.Outputs, o.Path)
	}
	if n := run.Snapshot; n != nil {
		s.Saved, s.Save, s.Restore = n.Paths, n.Save, n.Restore
	}
	return digest("job", "", codec.Marshal(s))
}

// digest keeps what is signed for one purpose, or user, from passing for another.
func digest(purpose, user string, data []byte) []byte {
	sum := sha256.Sum256(codec.Marshal([]any{"sheaf " + purpose, user, data}))
	return sum[:]
}

// Signer signs jobs with the token's key. If it has none, their signatures are nil.
func (t Token) Signer() func(*spec.Job) []byte {
	if len(t.Key) != ed25519.SeedSize {
		return func(*spec.Job) []byte { return nil }
	}
	key := sync.OnceValue(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(t.Key) })
	return func(job *spec.Job) []byte { return ed25519.Sign(key(), stated(t.Pin, &job.Run, job.Leeway())) }
}

// ErrNotAsSigned means that a job is not the one that its signature was made for.
var ErrNotAsSigned = errors.New("its command, environment, directory or files are not those that were signed")

// Countersign checks what a login has signed, and vouches for its key. If value is nil, it signs
// the job on the user's behalf.
func (a *Authority) Countersign(job *spec.Job, by Grant, value []byte) (s *spec.Signature, err error) {
	s = &spec.Signature{User: by.Name, Leeway: job.Leeway()}
	text := stated(a.Pin(), &job.Run, s.Leeway)
	if value == nil {
		s.Value, err = a.sign(digest("on behalf", s.User, text))
		return s, err
	} else if !IsKey(by.Key) || !ed25519.Verify(by.Key, text, value) {
		return nil, ErrNotAsSigned
	}
	s.Key, s.Value = by.Key, value
	s.Voucher, err = a.vouch(digest("key", s.User, s.Key))
	return s, err
}

func (a *Authority) sign(digest []byte) ([]byte, error) {
	signer, err := x509.ParseECPrivateKey(a.Key)
	if err != nil {
		return nil, err
	}
	return ecdsa.SignASN1(rand.Reader, signer, digest)
}

// vouch signs for a login's key once, so that workers need check that only once too.
func (a *Authority) vouch(digest []byte) ([]byte, error) {
	if voucher, ok := a.vouchers.Load(string(digest)); ok {
		return voucher.([]byte), nil
	}
	voucher, err := a.sign(digest)
	if err == nil {
		a.vouchers.Store(string(digest), voucher)
	}
	return voucher, err
}

// Verifier checks jobs against a grid's authority.
type Verifier struct {
	grid Pin
	key  *ecdsa.PublicKey
	// vouchers has the latest sound one for each login.
	vouchers sync.Map
}

// NewVerifier takes the certificate of the authority that a pin names.
func NewVerifier(grid Pin, certificate []byte) (*Verifier, error) {
	if parsed, err := x509.ParseCertificate(certificate); err == nil && sha256.Sum256(certificate) == grid {
		if key, ok := parsed.PublicKey.(*ecdsa.PublicKey); ok {
			return &Verifier{grid: grid, key: key}, nil
		}
	}
	return nil, errors.New("the authority's certificate is not that of the token's grid")
}

// Claim is the same for the templates of which [Verifier.Verify] says the same, and far cheaper.
func (v *Verifier) Claim(run *spec.Run) (claim Digest) {
	if s := run.Signature; s != nil {
		claim = sha256.Sum256(codec.Marshal([]any{s, stated(v.grid, run, s.Leeway), run.Upstream != "" || run.UpstreamEach}))
	}
	return claim
}

// Verify checks that a job's template is what its user signed.
func (v *Verifier) Verify(run *spec.Run) error {
	s := run.Signature
	if s == nil {
		return errors.New("it is not signed")
	}
	switch text := stated(v.grid, run, s.Leeway); {
	case !s.Leeway.Upstream && (run.Upstream != "" || run.UpstreamEach):
		return ErrNotAsSigned
	case s.Key == nil:
		if !ecdsa.VerifyASN1(v.key, digest("on behalf", s.User, text), s.Value) {
			return ErrNotAsSigned
		}
	case !IsKey(s.Key) || !v.vouched(digest("key", s.User, s.Key), s.Voucher):
		return fmt.Errorf("the grid does not vouch that its key belongs to %s", s.User)
	case !ed25519.Verify(s.Key, text, s.Value):
		return ErrNotAsSigned
	}
	return nil
}

func (v *Verifier) vouched(digest, voucher []byte) bool {
	if sound, ok := v.vouchers.Load(string(digest)); ok && sound == string(voucher) {
		return true
	} else if !ecdsa.VerifyASN1(v.key, digest, voucher) {
		return false
	}
	v.vouchers.Store(string(digest), string(voucher))
	return true
}

// VerifyTask checks that what the server has added for one task is within a signature's leeway.
func VerifyTask(leeway spec.Leeway, values []string, ownInputs bool) error {
	if len(values) != len(leeway.Columns) || ownInputs && !leeway.OwnInputs {
		return errors.New("a task has values or files that were not signed for")
	}
	for i, r := range leeway.Columns {
		if r == nil {
			continue
		}
		if n, err := strconv.ParseUint(values[i], 10, 63); err != nil || int64(n) < r.First || int64(n) > r.Last {
			return fmt.Errorf("a task's item is not in the range %s, which was signed", r)
		}
	}
	return nil
}
