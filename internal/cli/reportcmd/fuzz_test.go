package reportcmd

import (
	"encoding/csv"
	"strings"
	"testing"
)

// FuzzCSV reads users' text as a spreadsheet would, with either separator. No cell may begin a formula.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"=1+1", ` "@a`, "a;-b", "a,+b", "\t=a\r\n=b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var line strings.Builder
		if err := csv.NewWriter(&line).WriteAll([][]string{{"job", csvCell(text)}}); err != nil {
			t.Fatal(err)
		}
		for _, separator := range ",;" {
			in := csv.NewReader(strings.NewReader(line.String()))
			in.Comma, in.LazyQuotes = separator, true
			rows, err := in.ReadAll()
			if err != nil || len(rows) != 1 {
				t.Fatalf("%q is read as %q, %v", line.String(), rows, err)
			}
			for _, cell := range rows[0] {
				if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r") == 0 {
					t.Fatalf("%q has the cell %q", line.String(), cell)
				}
			}
		}
	})
}
