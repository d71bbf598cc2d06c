package reportcmd

import "testing"

func TestCSVTextIsNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"a-b": "a-b", "=1+1": "'=1+1", "@x": "'@x", "a; @x": "a;' @x", "-1": "'-1", "+1": "'+1", "\t=1": `\t=1`, "a;=1": "a;'=1", "": "",
	} {
		if got := csvText(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
