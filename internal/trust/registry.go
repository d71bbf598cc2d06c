package trust

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"time"

	"github.com/nats-io/nkeys"
)

// keepExpired is how long an expired token is remembered, so that whoever uses it
// is told that it has expired and not that it is unknown.
const keepExpired = 90 * 24 * time.Hour

// Fact is a change to the registry, as the journal stores it. One field is set.
type Fact struct {
	Founded *Authority `cbor:"1,keyasint,omitempty"`
	Granted *Grant     `cbor:"2,keyasint,omitempty"`
	Revoked *Digest    `cbor:"3,keyasint,omitempty"`
	Joined  *Member    `cbor:"4,keyasint,omitempty"`
}

// Grant is what the holder of a token may do.
type Grant struct {
	Digest Digest `cbor:"1,keyasint"`
	Kind   Kind   `cbor:"2,keyasint"`
	// Name is the user's, or the worker's for a MachineToken.
	Name string `cbor:"3,keyasint,omitempty"`
	// Expires is in Unix seconds, and 0 for never.
	Expires int64 `cbor:"4,keyasint,omitempty"`
}

// Member is a worker that has joined.
type Member struct {
	Name string `cbor:"1,keyasint"`
	// Key is its public NATS key, and Credential the digest of its MachineToken.
	Key        string `cbor:"2,keyasint"`
	Credential Digest `cbor:"3,keyasint"`
}

// Registry is the sum of the facts. Its zero value is empty, and it encodes as
// its own checkpoint.
type Registry struct {
	Authority *Authority        `cbor:"1,keyasint,omitempty"`
	Grants    map[Digest]Grant  `cbor:"2,keyasint,omitempty"`
	Members   map[string]Member `cbor:"3,keyasint,omitempty"`
}

// Apply changes the registry by one fact.
func (r *Registry) Apply(fact Fact) error {
	if r.Grants == nil {
		r.Grants = map[Digest]Grant{}
	}
	if r.Members == nil {
		r.Members = map[string]Member{}
	}
	switch {
	case fact.Founded != nil:
		r.Authority = fact.Founded
	case fact.Granted != nil:
		r.Grants[fact.Granted.Digest] = *fact.Granted
	case fact.Revoked != nil:
		delete(r.Grants, *fact.Revoked)
	case fact.Joined != nil:
		m := *fact.Joined
		delete(r.Grants, r.Members[m.Name].Credential)
		r.Members[m.Name] = m
		r.Grants[m.Credential] = Grant{Digest: m.Credential, Kind: MachineToken, Name: m.Name}
	default:
		return errors.New("an identity fact of an unknown kind")
	}
	return nil
}

// Prune forgets tokens that expired long ago.
func (r *Registry) Prune(now time.Time) {
	maps.DeleteFunc(r.Grants, func(_ Digest, g Grant) bool { return g.Expires != 0 && g.Expires < now.Add(-keepExpired).Unix() })
}

// Authenticate returns what a token allows.
func (r *Registry) Authenticate(t Token, now time.Time) (Grant, error) {
	grant, ok := r.Grants[t.Digest()]
	switch {
	case !ok:
		return Grant{}, errors.New("this grid does not know the token, or it has been revoked: make a new one with `sheaf token` beside the server")
	case grant.Expires != 0 && now.Unix() >= grant.Expires:
		return Grant{}, fmt.Errorf("the token expired at %s: make a new one with `sheaf token` beside the server",
			time.Unix(grant.Expires, 0).UTC().Format(time.RFC3339))
	}
	return grant, nil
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

// Application asks for a worker's name to be bound to its key.
type Application struct {
	Name      string `json:"name"`
	Key       string `json:"key"`
	Signature []byte `json:"signature"`
	// Protocol is the version of the messages that the worker speaks.
	Protocol int `json:"protocol"`
}

func joinText(name string, pin Pin) []byte { return fmt.Appendf(nil, "sheaf join %x %s", pin, name) }

// NewApplication signs an application, which shows that the key is the worker's.
func NewApplication(name string, key nkeys.KeyPair, pin Pin, protocol int) (Application, error) {
	public, err1 := key.PublicKey()
	signature, err2 := key.Sign(joinText(name, pin))
	return Application{name, public, signature, protocol}, errors.Join(err1, err2)
}

// Admit checks an application. A name stays bound to its first key.
func (r *Registry) Admit(a Application) error {
	if err := CheckWorkerName(a.Name); err != nil {
		return err
	}
	if !Signed(a.Key, joinText(a.Name, r.Authority.Pin()), a.Signature) {
		return errors.New("the worker's signature is wrong")
	}
	if m, taken := r.Members[a.Name]; taken && m.Key != a.Key {
		return fmt.Errorf("another worker has joined as %q: choose another --name, or use that worker's --dir", a.Name)
	}
	return nil
}

// Signed reports whether a public NATS key signed a text.
func Signed(public string, text, signature []byte) bool {
	key, err := nkeys.FromPublicKey(public)
	return err == nil && key.Verify(text, signature) == nil
}
