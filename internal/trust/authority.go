package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/url"
	"sync"
	"time"
)

// serverName is in every server's certificate, so that a server is recognised at
// any address.
const serverName = "sheaf-server"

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

	// vouchers has one for each login that has signed a job.
	vouchers sync.Map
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
	return a.ClusterCertificate(hosts, Signpost{})
}

// ClusterCertificate is ServerCertificate for one of several servers.
func (a *Authority) ClusterCertificate(hosts []string, post Signpost) (tls.Certificate, error) {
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
	if post.Server != "" {
		template.URIs = []*url.URL{post.uri()}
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

// Verify checks that the other end of a connection is a server of the grid.
func (p Pin) Verify(state tls.ConnectionState) error {
	chain := state.PeerCertificates
	if len(chain) != 2 || sha256.Sum256(chain[1].Raw) != p {
		return ErrOtherGrid
	}
	roots := x509.NewCertPool()
	roots.AddCert(chain[1])
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: serverName})
	return err
}
