// Package reach works out the addresses at which others reach a program that listens.
package reach

import (
	"net"
	"os"
	"slices"
	"strings"
)

// MaxAddresses bounds those of one program.
const MaxAddresses = 8

// Everywhere reports whether a host to listen on stands for every interface.
func Everywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// OnlyLoopback reports whether no other machine could use any of some addresses.
func OnlyLoopback(addresses ...string) bool {
	return !slices.ContainsFunc(addresses, func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
	})
}

// Advertised is where others are told to find a program that listens on host and port: at the given
// hosts, which may have ports of their own, or else at its own.
func Advertised(given []string, host, port string) []string {
	hosts := given
	switch {
	case len(given) > 0:
	case Everywhere(host):
		hosts = ownHosts()
	default:
		hosts = []string{host}
	}
	addresses := make([]string, len(hosts))
	for i, address := range hosts {
		if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(address, port)
		}
		addresses[i] = address
	}
	return addresses
}

// ownHosts is this machine's name and its addresses on other networks.
func ownHosts() []string {
	var hosts []string
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	if len(hosts) == 0 {
		return []string{"127.0.0.1"}
	}
	if name, err := os.Hostname(); err == nil {
		hosts = slices.Insert(hosts, 0, name)
	}
	return hosts[:min(len(hosts), MaxAddresses)]
}
