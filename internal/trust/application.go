package trust

import (
	"errors"
	"fmt"

	"github.com/nats-io/nkeys"
)

// Application asks for a worker's name to be bound to its key.
type Application struct {
	Name      string `json:"name"`
	Key       string `json:"key"`
	Signature []byte `json:"signature"`
	// Protocol is the version of the messages that the worker speaks.
	Protocol int `json:"protocol"`
}

// Admission answers an application.
type Admission struct {
	// Token is the worker's own credential.
	Token string `json:"token"`
	// Authority is the certificate that the token's pin is the hash of.
	Authority []byte `json:"authority"`
}

// Membership tells a worker where it stands.
type Membership struct {
	Standing Standing `json:"standing"`
}

func joinText(name string, pin Pin) []byte { return fmt.Appendf(nil, "sheaf join %x %s", pin, name) }

// NewApplication signs an application, which shows that the key is the worker's.
func NewApplication(name string, key nkeys.KeyPair, pin Pin, protocol int) (Application, error) {
	public, err1 := key.PublicKey()
	signature, err2 := key.Sign(joinText(name, pin))
	return Application{name, public, signature, protocol}, errors.Join(err1, err2)
}

// Admit checks an application. A name stays bound to its first key until that is revoked.
func (r *Registry) Admit(a Application) error {
	if err := CheckWorkerName(a.Name); err != nil {
		return err
	}
	switch m, taken := r.Members[a.Name]; {
	case !Signed(a.Key, joinText(a.Name, r.Authority.Pin()), a.Signature):
		return errors.New("the worker's signature is wrong")
	case r.Barred[a.Key]:
		return errors.New("an administrator has revoked this worker's key")
	case taken && m.Key != a.Key && m.Standing != Revoked:
		return fmt.Errorf("another worker has joined as %q: choose another --name, use that worker's --dir, "+
			"or have the name freed with `sheaf worker revoke %[1]s`", a.Name)
	}
	return nil
}

// Signed reports whether a public NATS key signed a text.
func Signed(public string, text, signature []byte) bool {
	key, err := nkeys.FromPublicKey(public)
	return err == nil && key.Verify(text, signature) == nil
}
