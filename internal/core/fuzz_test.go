package core

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// FuzzReports has a worker that holds attempts say whatever passes validation. The grid must stay
// sound, be fit to be shown, and be restored from its checkpoint.
func FuzzReports(f *testing.F) {
	machine := wire.Machine{Capacity: policy.Resources{CPUs: 2, GPUs: 1}, Benchmark: 1.1, Labels: map[string]string{"site": "a"}}
	content := testContent(1, 1<<20, 2)
	for _, reports := range [][]wire.Report{
		{{Started: []wire.AttemptID{1, 2}, Vitals: &wire.Vitals{Load: 0.1, Clock: 5, Room: &spec.Bulk{Cache: 1, Disk: 1}}, TimeLeft: time.Hour}, {Leaving: true, Gone: true}},
		{{Results: []wire.Result{
			{Attempt: 1, Outcome: wire.Succeeded, Duration: time.Hour, Age: time.Hour, CPU: time.Hour, Stdout: wire.Log{Data: []byte("a")}},
			{Attempt: 3, Outcome: wire.Succeeded, Outputs: wire.Log{Data: []byte("ab")}, Parts: []wire.Part{{Size: 2}, {Error: "no"}}},
		}}},
		{{Results: []wire.Result{{Attempt: 2, Outcome: wire.Evicted, Duration: time.Hour, Inputs: &wire.Transfer{Wait: 1}}}, Owner: "in use"}},
		{{Hello: &wire.Hello{Machine: machine, Holding: []wire.AttemptID{1, 9}}}, {Data: &wire.Data{
			Holds: []spec.Key{1}, Drops: []spec.Key{2}, Wants: []wire.Want{{Attempt: 1, Content: content, Have: []uint64{1}}},
			Fetched: []wire.Fetched{{Grant: 1, Pieces: 1, Bytes: 1, Fault: wire.Corrupt}}, Staged: []wire.AttemptID{1},
		}}},
		{{Vitals: &wire.Vitals{Load: math.NaN()}}},
	} {
		var seed []byte
		for _, r := range reports {
			seed = append(seed, codec.Marshal(r)...)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := newPool(t, DefaultConfig(), 1, 3)
		batched := testJob(6)
		batched.Batch, batched.Retries = &spec.Batch{Size: 2}, 1
		p.submit(testJob(2))
		p.submit(batched)
		p.Flush()
		for in := codec.NewDecoder(bytes.NewReader(data)); ; {
			var r wire.Report
			if in.Decode(&r) != nil || r.Validate() != nil {
				break
			}
			if w := p.named["w0"]; r.Hello == nil {
				r.Link, r.Seq, r.Session = w.Link, w.received+1, w.Session
			} else {
				r.Link, r.Seq = w.Link+1, 1
			}
			for i := 0; r.Data != nil && i < len(r.Data.Wants); i++ {
				r.Data.Wants[i].Content = content // the shell lets through only the attempt's own
			}
			p.SetTime(Time{p.now.Mono + time.Second, p.now.Wall + 1e6})
			p.Report("w0", &r)
			if p.Flush(); p.checkUnder(true) != nil {
				t.Fatalf("after %+v: %v", r, p.checkUnder(true))
			}
		}
		var state State
		_, shown := json.Marshal(p.Workers())
		if err := codec.Unmarshal(codec.Marshal(p.State()), &state); err != nil || shown != nil {
			t.Fatal(err, shown)
		} else if _, err := Restore(p.config, state); err != nil {
			t.Fatal(err)
		}
	})
}
