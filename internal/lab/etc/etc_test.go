package etc

import (
	"slices"
	"strings"
	"testing"
)

func TestLayouts(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split("2 2\r\n1.5 0\r\n30 4\r\n", ""), "\x00") + "\x00"
	for _, text := range []string{
		"2 2 0\n1.5\n0\n30\n4\n",
		"2 2\n1.5 0\n30 4",
		"\ufeff\r\n2\t2\r\n\r\n 1.5\t0 \r\n3e1\t4.0\r\n\r\n",
		"2 2\r1.5 0\r30 4\r",
		utf16,
	} {
		p, err := Read(strings.NewReader(text))
		if err != nil || p.Tasks != 2 || p.Machines != 2 || !slices.Equal(p.Times, []float64{1.5, 0, 30, 4}) {
			t.Errorf("%q: %+v, %v", text, p, err)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                    "it is empty",
		"tasks machines\n":       `line 1: "tasks machines" is no header`,
		"\n2\n2\n":               `line 2: "2" is no header`,
		"0 2\n":                  "no header",
		"1.5 2\n":                "no header",
		"NaN 2\n":                "no header",
		"1 2 3 4\n":              "no header",
		"1 1 2.5\n":              "no header",
		"70000 1\n":              "over the limit",
		"4096 4096\n":            "over the limit",
		"99999999999999999999 2": "over the limit",
		"2 2\n1 2\n3\n\n":        "line 3: it ends after 3 of the 2 x 2 = 4 times",
		"1 2\r\n1 2\r\n3\r\n":    `line 3: "3" comes after the 1 x 2 = 2 times`,
		"1 2\n1\n-2\n":           `line 3: "-2" is out of range`,
		"1 1\nInf\n":             "out of range",
		"1 1\n1e999\n":           "out of range",
		"1 1\nNaN\n":             `line 2: "NaN" is not a time`,
		"1 1\n1,5\n":             `"1,5" is not a time`,
		"2 3\n1 2\n3 4\n5 6\n":   "3 lines of 2 times",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}
