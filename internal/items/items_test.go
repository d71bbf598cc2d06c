package items

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func wide(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func wantTable(t *testing.T, text string, used []string, want [][]string) {
	t.Helper()
	table, err := ReadTable(strings.NewReader(text), used)
	if err != nil {
		t.Errorf("%q, using %q: %v", text, used, err)
	} else if got := slices.AppendSeq([][]string{table.Names}, table.Rows); !reflect.DeepEqual(got, want) {
		t.Errorf("%q, using %q: got %q, want %q", text, used, got, want)
	}
}

func TestSavedTablesReadAsCleanOnes(t *testing.T) {
	const clean = "name,dose\nKöln,\"1,5\"\nb c,2\n"
	for form, text := range map[string]string{
		"clean":              clean,
		"semicolons":         "name;dose\nKöln;1,5\nb c;2\n",
		"tabs":               "name\tdose\nKöln\t1,5\nb c\t2\n",
		"declared separator": "sep=|\r\nname|dose\nKöln|1,5\nb c|2\n",
		"byte-order mark":    "\ufeff" + clean,
		"UTF-16LE":           wide(binary.LittleEndian, clean),
		"UTF-16BE":           wide(binary.BigEndian, clean),
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline":    strings.TrimSpace(clean),
		"empty rows":         "\n;\nname;dose\n;\nKöln;1,5\n \nb c;2\n;\n\n",
		"title row":          "Trial 7;\n;\nname;dose\nKöln;1,5\nb c;2\n",
		"all quoted":         "\ufeff\"name\";\"dose\"\n\"Köln\";\"1,5\"\n\"b c\";\"2\"\n",
		"empty columns":      "name;dose;;\nKöln;1,5;;\nb c;2;;\n",
		"padded names":       " name ;dose \nKöln;1,5\nb c;2\n",
		"typed with spaces":  "name, dose\nKöln, \"1,5\"\nb c, 2\n",
	} {
		t.Run(form, func(t *testing.T) {
			for _, used := range [][]string{nil, {"dose"}, {"NAME", "Dose"}} {
				wantTable(t, text, used, [][]string{{"name", "dose"}, {"Köln", "1,5"}, {"b c", "2"}})
			}
		})
	}
}

func TestTableLayouts(t *testing.T) {
	for _, c := range []struct {
		text, used string
		want       [][]string
	}{
		{"name\na\nb\n", "", [][]string{{"name"}, {"a"}, {"b"}}},
		{"dose\n1,5\n2,5\n", "dose", [][]string{{"dose"}, {"1,5"}, {"2,5"}}},
		{"Trial 7\n\nname\na\n", "name", [][]string{{"name"}, {"a"}}},
		{"Trial 7, May\na;b\n1;2\n", "a", [][]string{{"a", "b"}, {"1", "2"}}},
		{"Made by,Ann,\na,b,c\n1,2,3\n", "a", [][]string{{"a", "b", "c"}, {"1", "2", "3"}}},
		{"Made by,Ann\na,b\n1,2\n", "a b", [][]string{{"a", "b"}, {"1", "2"}}},
		{"a,b\n\"x\n\"\"y\"\"\",5\"\n 1,\xff\n", "a", [][]string{{"a", "b"}, {"x\n\"y\"", `5"`}, {" 1", "\xff"}}},
		{"Samples,\nfile,note\na,x\nb,\n", "", [][]string{{"file", "note"}, {"a", "x"}, {"b", ""}}},
		// pandas and R leave the column of row numbers without a name.
		{",name\n0,a\n1,b\n", "", [][]string{{"", "name"}, {"0", "a"}, {"1", "b"}}},
		// A value that equals a missing column's name must not turn its row into the header.
		{"id,kind\n1,name\n2,x\n", "name", [][]string{{"id", "kind"}, {"1", "name"}, {"2", "x"}}},
	} {
		wantTable(t, c.text, strings.Fields(c.used), c.want)
	}
}

func TestBadTablesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no items",
		"a,b\n,\n":                       "no items",
		"a,b\n1,2\n\n3\n":                "line 4 has 1 cell,",
		"a;b\n1;2;3\n":                   "line 2 has 3 cells",
		"sep=;\na;b\n1;2\n3\n":           "line 4 has 1 cell,",
		"a,b\n\"1\n1\",2\n3\n":           "line 4 has 1 cell,",
		"a,b\n1,\"2\n3,4\n":              "line 2: a quoted cell is not closed",
		"a,a\n1,2\n":                     `line 1: two columns are named "a"`,
		"a,b;c\n1,2;3\n":                 "sep=",
		"a,b\n1,2\n3,\x00\n":             "line 3: an item holds a NUL",
		"dose\n1,5\n2,5\n3,5\n":          "line 1 could be a title",
		"file,\na,\nb,redo\nc,\nd,see\n": "line 1 could be a title",
		"file,\na,\nb,redo\nc,\n":        "line 1 could be a title above the columns on line 3",
	} {
		if _, err := ReadTable(strings.NewReader(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLinesAreKeptByteForByte(t *testing.T) {
	for _, c := range []struct {
		text string
		null bool
		want []string
	}{
		{"a\r\n\r\n\n b \n \n\"c\",#", false, []string{"a", " b ", " ", `"c",#`}},
		{"\ufeffa\xff\n\ufeffb\rc\n", false, []string{"a\xff", "\ufeffb\rc"}},
		{"\xff", false, []string{"\xff"}},
		{wide(binary.LittleEndian, "é\r\nb\r\n"), false, []string{"é", "b"}},
		{"a\nb\r\x00\x00c\x00", true, []string{"a\nb\r", "c"}},
	} {
		list, err := Lines(strings.NewReader(c.text), c.null)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if got := slices.Concat(slices.Collect(list.Rows)...); !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestBadListsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\n\r\n":                           "no items",
		"a\x00b\x00":                       "add --null",
		"a\rb\r":                           "CR alone",
		"a\n" + strings.Repeat("x", 1<<17): "line 2: an item is longer",
	} {
		if _, err := Lines(strings.NewReader(text), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestARowOfTotalsIsNoTask(t *testing.T) {
	for text, refused := range map[string]bool{
		"a,n\nx,10\ny,2.5\nTotal,12.5\n": true, "a;n\nx;0,1\ny;0,2\nsum:;0,3\n": true,
		"a,n\nx,10\ny,2\ntotal,7\n": false, "a,n\nx,1\ny,2\nz,3\n": false, "a,n\nTotal,3\nx,1\ny,2\n": false, "a,n\nx,1\ntotal,1\n": false,
		"n,op\n1,min\n2,max\n3,sum\n": false,
	} {
		if _, err := ReadTable(strings.NewReader(text), []string{"n"}); (err != nil) != refused || refused && !strings.Contains(err.Error(), "line 4 looks like a row of totals") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
