package trust

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"time"
)

// serverName is in every server's certificate, so that a server is recognised at
// any address.
const serverName = "sheaf-server"

// dialTimeout bounds connecting to one address, with its handshake.
const dialTimeout = 10 * time.Second

// Certificates hold for ever, so that a machine with a wrong clock can connect.
var (
	notBefore = time.Unix(0, 0)
	notAfter  = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// Pin identifies a grid: it is the hash of its authority's certificate.
type Pin [sha256.Size]byte

// Authority is a grid's own certificate authority, in DER.
type Authority struct {
	Certificate []byte `cbor:"1,keyasint"`
	Key         []byte `cbor:"2,keyasint"`
}

// NewAuthority makes the authority of a new grid.
func NewAuthority() (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Sheaf grid"}, NotBefore: notBefore, NotAfter: notAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a := &Authority{}
	if a.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key); err != nil {
		return nil, err
	}
	a.Key, err = x509.MarshalECPrivateKey(key)
	return a, err
}

// Pin is the grid's identity.
func (a *Authority) Pin() Pin { return sha256.Sum256(a.Certificate) }

// ServerCertificate issues a server's certificate. Sheaf needs none of the hosts
// in it, but other clients, such as curl, do.
func (a *Authority) ServerCertificate(hosts []string) (tls.Certificate, error) {
	parent, err1 := x509.ParseCertificate(a.Certificate)
	signer, err2 := x509.ParseECPrivateKey(a.Key)
	key, err3 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err1, err2, err3); err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serverName}, DNSNames: []string{serverName}, NotBefore: notBefore, NotAfter: notAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	return tls.Certificate{Certificate: [][]byte{leaf, a.Certificate}, PrivateKey: key}, err
}

// ErrOtherGrid means that a server answered, but not the one that was expected.
var ErrOtherGrid = errors.New("the server there belongs to another grid than the token does")

func (p Pin) verify(state tls.ConnectionState) error {
	chain := state.PeerCertificates
	if len(chain) != 2 || sha256.Sum256(chain[1].Raw) != p {
		return ErrOtherGrid
	}
	roots := x509.NewCertPool()
	roots.AddCert(chain[1])
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: serverName})
	return err
}

// Dial connects to the token's grid, speaking the given TLS application protocol.
// All its addresses are tried at once, since most are unreachable from any one
// place, and the first to prove itself wins.
func (t Token) Dial(ctx context.Context, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := &tls.Dialer{Config: &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
		InsecureSkipVerify: true, VerifyConnection: t.Pin.verify, // the pin replaces the system's roots
	}}
	winner, failures := make(chan net.Conn), make(chan error, len(t.Addresses))
	for _, address := range t.Addresses {
		go func() {
			conn, err := dialer.DialContext(ctx, "tcp", address)
			if err == nil {
				select {
				case winner <- conn:
					return
				case <-ctx.Done():
					_, err = conn.Close(), ctx.Err()
				}
			}
			failures <- err
		}()
	}
	err := errors.New("the token has no address")
	for i := range t.Addresses {
		select {
		case conn := <-winner:
			return conn, nil
		case failure := <-failures:
			if i == 0 || errors.Is(failure, ErrOtherGrid) {
				err = failure
			}
		}
	}
	return nil, err
}
