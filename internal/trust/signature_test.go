package trust

import (
	"bytes"
	"testing"

	"sheaf/internal/spec"
)

func TestRememberedVoucherCoversNothingElse(t *testing.T) {
	authority, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	verifier, err := NewVerifier(authority.Pin(), authority.Certificate)
	if err != nil {
		t.Fatal(err)
	}
	seed, public := NewKey()
	signed := func(command string) *spec.Run {
		job := &spec.Job{Run: spec.Run{Command: []spec.Template{spec.Literal(command)}}}
		value := Token{Pin: authority.Pin(), Key: seed}.Signer()(job)
		if job.Run.Signature, err = authority.Countersign(job, Grant{Name: "ann", Key: public}, value); err != nil {
			t.Fatal(err)
		} else if err := verifier.Verify(&job.Run); err != nil {
			t.Fatal(err)
		}
		return &job.Run
	}
	if !bytes.Equal(signed("a").Signature.Voucher, signed("b").Signature.Voucher) {
		t.Error("one login got two vouchers")
	}
	otherSeed, otherKey := NewKey()
	for name, change := range map[string]func(*spec.Run){
		"user":    func(r *spec.Run) { r.Signature.User = "bob" },
		"voucher": func(r *spec.Run) { r.Signature.Voucher = nil },
		"command": func(r *spec.Run) { r.Command[0] = spec.Literal("other") },
		"key": func(r *spec.Run) {
			r.Signature.Key, r.Signature.Value = otherKey, Token{Pin: authority.Pin(), Key: otherSeed}.Signer()(&spec.Job{Run: *r})
		},
	} {
		run := signed("a")
		if change(run); verifier.Verify(run) == nil {
			t.Errorf("a job passed with another %s", name)
		}
	}
}
