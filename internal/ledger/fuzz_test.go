package ledger

import (
	"math"
	"reflect"
	"testing"

	"sheaf/internal/codec"
	"sheaf/internal/fuzztest"
)

func entriesOf(data []byte) (entries []Entry, err error) {
	var p page
	if err := codec.Unmarshal(data, &p); err != nil {
		return nil, err
	}
	err = p.each(func(e *Entry) error { entries = append(entries, *e); return nil })
	return entries, err
}

// FuzzPage writes the entries of a page again, as opening a ledger does, and adds them up.
func FuzzPage(f *testing.F) {
	w := newWriter()
	w.add(&Entry{Account: &Account{Job: 1, User: "ann", CPUs: 2}, Worker: "w1", Attempt: 1, Tasks: 1, Succeeded: 1, Ended: at(9), Duration: 5e6})
	w.add(&Entry{Account: &Account{Job: 2}, Worker: "w2", Attempt: 2, Ended: at(8), Kept: 1, Fate: Evicted, Copy: true})
	f.Add(codec.Marshal(w.page))
	f.Add(codec.Marshal(page{Accounts: []*Account{nil}, Workers: []string{"w"}, Rows: make([]byte, len(row{}))}))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, ok := fuzztest.Parse(t, data, entriesOf)
		if !ok {
			return
		}
		w := newWriter()
		for i := range entries {
			w.add(&entries[i])
		}
		if again, err := entriesOf(codec.Marshal(w.page)); err != nil || !reflect.DeepEqual(again, entries) {
			t.Fatalf("%+v is read back as %+v, %v", entries, again, err)
		}
		all := Filter{Since: math.MinInt64, Until: math.MaxInt64}
		if _, err := (&View{pages: []page{w.close()}}).Sum(t.Context(), all, Grouping{Job: true, Worker: true}); err != nil {
			t.Fatal(err)
		}
	})
}
