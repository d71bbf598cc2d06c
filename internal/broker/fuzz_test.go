package broker

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sheaf/internal/broker/market"
	"sheaf/internal/fuzztest"
)

var numberWords = []string{"0", "-1", "1048576", "1e15", "1e-320", "9223372036854775807", "null", "{},"}

// FuzzMarket starts a market from a file of tables, and gives it a report and an application. What it
// then has to say must be fit to be sent and stored.
func FuzzMarket(f *testing.F) {
	grid := strings.Repeat("a", 64)
	report := `"price":1,"bandwidth":1,"failure_rate":0.5,"machines":[{"count":2,"cpus":4,"memory":9,"gpus":1,"free":4}]`
	f.Add(`{"version":1,"types":[{"name":"t","needs":{"cpus":2},"provider":"p"}],"providers":[{"name":"p",`+report+`}]}`,
		"{"+report+"}", `{"type":"t","needs":{"cpus":1,"gpus":0.5,"nodes":2},"tasks":5,"duration":60,"max_cost":9}`)
	dir, now := f.TempDir(), time.Unix(1, 0)
	f.Fuzz(func(t *testing.T, stored, published, applied string) {
		tables, ok := fuzztest.Parse(t, fuzztest.Words(stored, numberWords), func(text string) (market.Tables, error) {
			if err := os.WriteFile(filepath.Join(dir, tablesFile), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return loadTables(dir)
		})
		if !ok {
			tables = market.Tables{}
		}
		m, r, a := market.New(now, tables, nil), market.Report{Grid: grid}, market.Application{Grids: []string{grid}}
		if json.Unmarshal([]byte(fuzztest.Words(published, numberWords)), &r) == nil && !fuzztest.Refused(t, published, r.Validate()) {
			fuzztest.Refused(t, stored, m.Publish(now, "q", r))
		}
		if json.Unmarshal([]byte(fuzztest.Words(applied, numberWords)), &a) == nil && !fuzztest.Refused(t, applied, a.Validate()) {
			fuzztest.Refused(t, stored+published, m.Apply(now, "ann", "key", a))
		}
		m.Advance(now)
		standing, _ := m.Standing(now, "ann", "key")
		unsaved, _ := m.Unsaved()
		if _, err := json.Marshal([]any{standing, unsaved, m.Providers(), m.Queue()}); err != nil {
			t.Fatal(err)
		}
		if offer := standing.Offer; offer != nil && (offer.Cost < 0 || a.MaxCost != nil && offer.Cost > *a.MaxCost*1.001) {
			t.Fatalf("%+v is offered for %+v", offer, a)
		}
	})
}
