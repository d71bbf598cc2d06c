package trust

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"net/url"
	"slices"
)

// StandbyProtocol is the TLS application protocol that a server chooses if it does not lead. It then
// sends nothing, and closes the connection when it is worth looking for the leader again.
const StandbyProtocol = "sheaf-standby/1"

// maxKnown bounds the addresses that are remembered for a grid.
const maxKnown = 64

// Signpost is what the certificate of a cluster's server says, so that whoever reaches one server
// learns of all.
type Signpost struct {
	// Server is the id of the one that answered.
	Server string
	// Addresses are those of all the servers.
	Addresses []string
}

func (p Signpost) uri() *url.URL {
	return &url.URL{Scheme: "sheaf", Opaque: p.Server, RawQuery: url.Values{"at": p.Addresses}.Encode()}
}

// SignpostOf reads the other end's certificate, which has been verified. A lone server's says nothing.
func SignpostOf(state tls.ConnectionState) Signpost {
	for _, uri := range state.PeerCertificates[0].URIs {
		if uri.Scheme == "sheaf" {
			return Signpost{uri.Opaque, uri.Query()["at"]}
		}
	}
	return Signpost{}
}

// MergeAddresses puts new addresses before older ones. Those stay, since only their holder may know
// that they work, as behind NAT.
func MergeAddresses(fresh, older []string) (merged []string) {
	for _, address := range slices.Concat(fresh, older) {
		if len(merged) < maxKnown && !slices.Contains(merged, address) {
			merged = append(merged, address)
		}
	}
	return merged
}

// ClusterToken is the credential of whoever has the authority's key.
func (a *Authority) ClusterToken(addresses []string) Token {
	mac := hmac.New(sha256.New, a.Key)
	mac.Write([]byte("sheaf cluster token"))
	return Token{Kind: ClusterToken, Addresses: addresses, Pin: a.Pin(), Secret: mac.Sum(nil)}
}
