package items

import (
	"encoding/csv"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/spec"
)

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\nb c\n", false)
	f.Add("\xff\xfea\x00\n\x00b\x00", false)
	f.Add("a\nb\x00c\x00", true)
	f.Fuzz(func(t *testing.T, text string, null bool) {
		list, ok := fuzztest.Parse(t, text, func(text string) (*Table, error) { return Lines(strings.NewReader(text), null) })
		if !ok {
			return
		}
		items := slices.Concat(slices.Collect(list.Rows)...)
		again, err := Lines(strings.NewReader("\ufeff"+strings.Join(items, "\x00")), true)
		if err != nil || slices.Contains(items, "") || !slices.Equal(slices.Concat(slices.Collect(again.Rows)...), items) {
			t.Fatalf("the items %q are not read back: %v", items, err)
		}
	})
}

// FuzzTable demands that a table which is taken, in whatever form, is the same once a library has written it out.
func FuzzTable(f *testing.F) {
	f.Add("sample,depth\na,1\n\"b,\"\"c\",2\n", "sample")
	f.Add("Title;;\r\n\r\n;name;size\r\n1;5\";2,5\r\n;;\r\n", "")
	f.Add("sep=|\na|b\n1|2\n", "A")
	f.Add("a, b,\n1, \"x\ny\",\n", "b")
	f.Add("\ufeffname\tsize\rx\t1\r", "")
	f.Fuzz(func(t *testing.T, text, used string) {
		table, ok := fuzztest.Parse(t, text, func(text string) (*Table, error) { return ReadTable(strings.NewReader(text), strings.Fields(used)) })
		if !ok {
			return
		}
		last, rows := 1, slices.Collect(table.Rows)
		for line, row := range table.Numbered {
			if line <= last || len(row) != len(table.Names) || spec.CheckRow(row) != nil {
				t.Fatalf("line %d, after line %d, is %q under %q", line, last, row, table.Names)
			}
			last = line
		}
		header := slices.Clone(table.Names)
		for i := range header {
			header[i] = strings.Repeat("c", i+1)
		}
		var clean strings.Builder
		if err := csv.NewWriter(&clean).WriteAll(slices.Insert(slices.Clone(rows), 0, header)); err != nil || strings.Contains(clean.String(), "\r") {
			return // CSV does not keep a CR before an LF
		}
		again, err := ReadTable(strings.NewReader("sep=,\n"+clean.String()), header)
		if err != nil || !reflect.DeepEqual(slices.Collect(again.Rows), rows) {
			t.Fatalf("%q is not read back as %q: %v", clean.String(), rows, err)
		}
	})
}
