package home

import "path/filepath"

// Broker is the directory of the broker that runs in this home.
func (h Home) Broker() string { return filepath.Join(string(h), "broker") }

// BrokerLogins keeps the logins at brokers as a home keeps those at grids, and apart from them, so that
// neither is ever sent to the other. A provider's are apart again, since a home may be both a user
// and a provider at one broker.
func (h Home) BrokerLogins(provider bool) Home {
	if provider {
		return Home(filepath.Join(string(h), "brokers", "provider"))
	}
	return Home(filepath.Join(string(h), "brokers", "user"))
}
