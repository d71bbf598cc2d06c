package trust

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

func serverChain(t *testing.T) (Pin, []*x509.Certificate) {
	t.Helper()
	authority, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	certificate, err1 := authority.ServerCertificate([]string{"127.0.0.1"})
	chain, err2 := x509.ParseCertificates(append(certificate.Certificate[0], certificate.Certificate[1]...))
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	return authority.Pin(), chain
}

func TestCertificatesHoldOnAWrongClock(t *testing.T) {
	_, chain := serverChain(t)
	roots := x509.NewCertPool()
	roots.AddCert(chain[1])
	for _, months := range []int{-120, -1, 1, 120} {
		if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: serverName, CurrentTime: time.Now().AddDate(0, months, 0)}); err != nil {
			t.Errorf("%d months off: %v", months, err)
		}
	}
}

func TestPinAdmitsOnlyItsOwnServers(t *testing.T) {
	pin, own := serverChain(t)
	_, other := serverChain(t)
	for i, chain := range [][]*x509.Certificate{own, other, {other[0], own[1]}, {own[1], own[1]}, own[:1]} {
		if err := pin.Verify(tls.ConnectionState{PeerCertificates: chain}); (err == nil) != (i == 0) {
			t.Errorf("chain %d: got %v", i, err)
		}
	}
}

func TestTokenSurvivesWrappingButNotCutting(t *testing.T) {
	token := NewToken(JoinToken, Pin{1}, []string{"127.0.0.1:1"})
	text := token.Encode()
	if got, err := ParseToken(" " + text[:40] + "\r\n" + text[40:] + "\n"); err != nil || !reflect.DeepEqual(got, token) {
		t.Errorf("got %+v, %v", got, err)
	}
	for end := range len(text) {
		if _, err := ParseToken(text[:end]); err == nil {
			t.Errorf("the first %d characters passed for a token", end)
		}
	}
}

func TestExpiredTokenIsNamedAndThenForgotten(t *testing.T) {
	var r Registry
	token, expires := NewToken(UserToken, Pin{}, nil), time.Unix(1e9, 0)
	if err := r.Apply(Fact{Granted: &Grant{Digest: token.Digest(), Kind: UserToken, Expires: expires.Unix()}}); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Authenticate(token.Digest(), expires.Add(-time.Second)); err != nil {
		t.Error(err)
	}
	for i, want := range []string{"expired at 2001-09-09", "does not know"} {
		now := expires.Add(time.Duration(i) * 2 * keepExpired)
		r.Prune(now)
		if _, err := r.Authenticate(token.Digest(), now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANewerTokenIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{"sheaf2_abc": "format version 2", "sheaf12_": "format version 12", "sheaf0_abc": "not a Sheaf token", "sheaf2": "not a Sheaf token"} {
		if _, err := ParseToken(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
