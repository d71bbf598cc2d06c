package spec

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"
)

// TestMain makes the properties repeatable, unless -rapid.seed names another seed.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var (
	list  = Sources{{List: "list", Rows: 1}}
	table = Sources{{Names: []string{"file", "Max size"}, List: "table", Rows: 1}}
)

func TestPlaceholders(t *testing.T) {
	const cuts = "{.}|{/}|{//}|{/.}"
	for _, c := range []struct {
		sources            Sources
		text, values, want string
	}{
		{list, cuts, "dir/a.tar.gz", "dir/a.tar|a.tar.gz|dir|a.tar"},
		{list, cuts, "a", "a|a|.|a"},
		{list, cuts, "/a.b", "/a|a.b|/|a"},
		{list, cuts, "x.d/a", "x.d/a|a|x.d|a"},
		{list, cuts, "../x//a.b", "../x//a|a.b|../x|a"},
		{list, cuts, "x/y/", "x/y/||x|"},
		{list, "{#}:{}{}", "{#}", "7:{#}{#}"},
		{list, "{{}} {{#}} {{name}} {{/.}}", "v", "{} {#} {name} {/.}"},
		{list, `${HOME} ${#} {print $1} {a,b} {name} {{.Id}} {"k":{}}`, "v", `${HOME} ${#} {print $1} {a,b} {name} {{.Id}} {"k":v}`},
		{nil, "{} {#}", "", "{} 7"},
		{table, "{file/.} {FILE} {max size} {{file}} ${other} {}", "d/a.b,3", "a d/a.b 3 {file} ${other} d/a.b 3"},
	} {
		template, err := Parse(c.text, c.sources)
		if got := template.Expand(7, strings.Split(c.values, ",")); err != nil || got != c.want {
			t.Errorf("%s of %q: got %q, %v, want %q", c.text, c.values, got, err, c.want)
		}
	}
	if _, err := Parse("{flie}", table); err == nil || !strings.Contains(err.Error(), `"flie" (there are: file, Max size)`) {
		t.Errorf("an unknown column: got %v", err)
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		typed   []string
		shell   bool
		sources Sources
		want    string
	}{
		{[]string{"env", "/bin/bash", "-ec", "echo {}"}, false, list, "run as code"},
		{[]string{"sh -c 'echo {}'"}, true, list, "run as code"},
		{[]string{"trap 'rm {}' EXIT"}, true, list, "run as code"},
		{[]string{"eval echo {}"}, true, list, "run as code"},
		{[]string{`f={}; trap 'rm "$f"' EXIT`}, true, list, ""},
		{[]string{"true"}, false, list, "no placeholder"},
		{[]string{"sh", "-c", `echo "$1"`, "sh", "{}"}, false, list, ""},
		{[]string{"sh", "-c", "echo {}"}, false, Sources{{Range: &Range{1, 2, 1}}}, ""},
	} {
		_, warnings, err := Compile(c.typed, c.shell, c.sources)
		if got := strings.Join(warnings, ""); err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%q: got %q, %v, want %q", c.typed, got, err, c.want)
		}
	}
}

func TestRanges(t *testing.T) {
	for text, want := range map[string]int64{"5": 1, "0-0": 1, "1-100": 100, "0-95:10": 10} {
		if r, err := ParseRange(text); err != nil || r.Count() != want {
			t.Errorf("%s: got %v, %v, want %d numbers", text, r, err, want)
		}
	}
	for text, want := range map[string]string{
		"9-1": "reversed: write 1-9", "1-5:0": "at least 1", "": "not a range", "-1-5": "not a range", "1..5": "not a range",
		"1-99999999999999999999": "too large", "1-9007199254740992": "out of bounds",
	} {
		if _, err := ParseRange(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLastSourceVariesFastest(t *testing.T) {
	sources := Sources{{Range: &Range{10, 20, 10}}, {Names: []string{"p"}, Values: []string{"a", "b"}}}
	for position, want := range []string{"10 a", "10 b", "20 a", "20 b"} {
		values, err := sources.Values(uint32(position), nil)
		if index := sources.Indices().At(uint32(position)); err != nil || Item(values) != want || index != int64(position+1) {
			t.Errorf("position %d: got task %d with %q, %v", position, index, values, err)
		}
	}
}

func TestSelectNamesTasksByIndexAndFormatInvertsIt(t *testing.T) {
	ranges := rapid.Custom(func(t *rapid.T) Range {
		first := rapid.Int64Range(0, 40).Draw(t, "first")
		return Range{first, first + rapid.Int64Range(0, 40).Draw(t, "span"), rapid.Int64Range(1, 7).Draw(t, "step")}
	})
	rapid.Check(t, func(t *rapid.T) {
		job, chosen, want := ranges.Draw(t, "job"), ranges.Draw(t, "chosen"), roaring.New()
		sources := Sources{{Range: &job}}
		for position := range sources.Count() {
			if i := job.At(position); i >= chosen.First && i <= chosen.Last && (i-chosen.First)%chosen.Step == 0 {
				want.Add(position)
			}
		}
		for _, selection := range []string{chosen.String(), sources.Format(want, 100)} {
			got, err := sources.Select(selection)
			if (err != nil) != want.IsEmpty() || err == nil && !slices.Equal(got.ToArray(), want.ToArray()) {
				t.Fatalf("%q: got %v, %v, want %v", selection, got, err, want)
			}
		}
	})
	if got := (Sources{{Range: &Range{1, 9, 1}}}).Format(roaring.BitmapOf(0, 2, 3, 5), 2); got != "1,3-4,..." {
		t.Errorf("a long selection is shown as %q", got)
	}
}

// Placeholders multiply what they stand for, so a short request could otherwise fill the server's memory.
func TestPlaceholdersAreBounded(t *testing.T) {
	many := strings.Repeat("{}", 3000)
	_, hint := ParseHint(many, list)
	_, paths := ParsePaths([]string{many}, list)
	_, _, wide := Compile([]string{many}, false, Sources{{Names: make([]string, 1000), List: "table", Rows: 1}})
	for want, err := range map[string]error{"limit of 256 bytes": hint, "limit of 4096 bytes": paths, "over 524288 values": wide} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
