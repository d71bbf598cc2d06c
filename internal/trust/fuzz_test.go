package trust

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"

	"sheaf/internal/codec"
	"sheaf/internal/fuzztest"
	"sheaf/internal/spec"
)

// FuzzToken reads some bytes as a token, and also as the content of one, since no fuzzer guesses a checksum.
func FuzzToken(f *testing.F) {
	sample := Token{Kind: UserToken, Addresses: []string{"127.0.0.1:7433"}, Secret: []byte("secret"), Key: make([]byte, 32)}
	f.Add([]byte(sample.Encode()))
	f.Add(codec.Marshal(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed := binary.BigEndian.AppendUint32(append([]byte{}, data...), crc32.ChecksumIEEE(data))
		for _, text := range []string{string(data), tokenPrefix + base64.RawURLEncoding.EncodeToString(sealed)} {
			token, ok := fuzztest.Parse(t, text, ParseToken)
			if !ok {
				continue
			}
			whole := token.Encode()
			wrapped, err := ParseToken(" " + whole[:len(whole)/2] + "\r\n" + whole[len(whole)/2:])
			bearer, bearerErr := ParseToken(token.Bearer())
			if err != nil || bearerErr != nil || wrapped.Encode() != whole || bearer.Key != nil || bearer.Digest() != token.Digest() {
				t.Fatalf("%+v is read back as %+v and %+v: %v, %v", token, wrapped, bearer, err, bearerErr)
			}
			if _, err := ParseToken(whole[:len(whole)-2]); err == nil || strings.Contains(err.Error(), whole[len(tokenPrefix):len(whole)-2]) {
				t.Fatalf("a token that is cut short gives %v", err)
			}
			token.Signer()(&spec.Job{})
		}
	})
}

// FuzzSignature changes a signed job on its way to a worker, which must then take no other command.
func FuzzSignature(f *testing.F) {
	authority, err := NewAuthority()
	if err != nil {
		f.Fatal(err)
	}
	verifier, err := NewVerifier(authority.Pin(), authority.Certificate)
	if err != nil {
		f.Fatal(err)
	}
	job := &spec.Job{Sources: spec.Sources{{Range: &spec.Range{First: 1, Last: 9, Step: 1}}}}
	job.Run = spec.Run{Command: []spec.Template{spec.Literal("echo"), {{Columns: []int{0}}}}, Env: []string{"A=b"}, Dir: "/home"}
	seed, public := NewKey()
	// Each process that fuzzes has keys of its own, so an input is what to change.
	var signed [2][]byte
	for i, value := range [][]byte{nil, Token{Pin: authority.Pin(), Key: seed}.Signer()(job)} {
		if job.Run.Signature, err = authority.Countersign(job, Grant{Name: "ann", Key: public}, value); err != nil {
			f.Fatal(err)
		}
		signed[i] = codec.Marshal(job.Run)
		f.Add(byte(i), byte(0), []byte(nil))
		f.Add(byte(i), byte(7), []byte{1})
	}
	f.Fuzz(func(t *testing.T, which, at byte, flips []byte) {
		data := append([]byte{}, signed[which%2]...)
		for i, flip := range flips {
			data[(int(at)+i)%len(data)] ^= flip
		}
		var run spec.Run
		if codec.Unmarshal(data, &run) != nil {
			return
		} else if err := verifier.Verify(&run); fuzztest.Refused(t, string(data), err) {
			if len(flips) == 0 {
				t.Fatal(err)
			}
			return
		}
		got := []any{run.Command, run.Env, run.Dir, run.Script, run.Signature.User, run.Signature.Leeway}
		if want := []any{job.Run.Command, job.Run.Env, job.Run.Dir, "", "ann", job.Leeway()}; string(codec.Marshal(got)) != string(codec.Marshal(want)) {
			t.Fatalf("%+v passes for %+v", got, want)
		}
	})
}
