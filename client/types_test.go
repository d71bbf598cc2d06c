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
