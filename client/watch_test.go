package client

import "testing"

func TestWatchDropsRepeatedOutput(t *testing.T) {
	type piece struct {
		attempt    int
		offset     int64
		data, want string
	}
	for name, pieces := range map[string][]piece{
		"a reconnection":           {{1, 0, "abc", "abc"}, {1, 0, "ab", ""}, {1, 2, "cde", "de"}},
		"a copy that goes further": {{1, 0, "a\nb", "a\nb"}, {2, 0, "a\n", ""}, {2, 2, "b\nc\n", "\nc\n"}},
		"a copy that differs":      {{1, 0, "a\non x\n", "a\non x\n"}, {2, 0, "a\non y\n", "on y\n"}, {2, 0, "a\non y\nz", "z"}},
		"a copy that is shorter":   {{1, 0, "abc\n", "abc\n"}, {2, 0, "x\n", "x\n"}, {2, 2, "y\n", "y\n"}},
	} {
		w := &watch{options: WatchOptions{Output: LiveOutput}, seen: map[streamKey]*progress{}}
		for _, p := range pieces {
			for _, stream := range []Stream{Stdout, Stderr} {
				o := &Output{Index: 1, Attempt: p.attempt, Stream: stream, Offset: p.offset, Data: []byte(p.data)}
				if left := w.trim(o); string(o.Data) != p.want || left != (p.want != "") {
					t.Errorf("%s, %v, %+v: got %q", name, stream, p, o.Data)
				}
			}
		}
	}
}
