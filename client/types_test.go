package client

import (
	"encoding/json"
	"testing"
)

func TestTextKeepsAnyBytesInJSON(t *testing.T) {
	for text, want := range map[Text]string{"": `""`, "é\n": `"é\n"`, "a\xff": `{"base64":"Yf8="}`} {
		var back Text
		data, err := json.Marshal(text)
		if err != nil || string(data) != want || json.Unmarshal(data, &back) != nil || back != text {
			t.Errorf("%q became %s and then %q (%v)", text, data, back, err)
		}
	}
}

func TestWatchDropsOutputRepeatedAfterAReconnection(t *testing.T) {
	w := &watch{seen: map[int64]*progress{}}
	for _, c := range []struct {
		attempt    int
		offset     int64
		data, want string
	}{{1, 0, "abc", "abc"}, {1, 0, "ab", ""}, {1, 2, "cde", "de"}, {2, 0, "ab", "ab"}} {
		o := &Output{Index: 1, Attempt: c.attempt, Stream: Stdout, Offset: c.offset, Data: []byte(c.data)}
		if left := w.trim(o); string(o.Data) != c.want || left != (c.want != "") {
			t.Errorf("%+v: got %q", c, o.Data)
		}
	}
}
