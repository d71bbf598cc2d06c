package spec

import (
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"sheaf/internal/fuzztest"
)

// FuzzSelection compares a selection with a walk through all the tasks.
func FuzzSelection(f *testing.F) {
	f.Add("1-100", "4,7-9,20-200:7")
	f.Add("010-90:10", "0-55,90")
	f.Add("9007199254740000-9007199254740991:3", "0-9007199254740991:9007199254740990")
	f.Fuzz(func(t *testing.T, tasks, selection string) {
		r, ok := fuzztest.Parse(t, tasks, ParseRange)
		if !ok {
			return
		}
		if again, err := ParseRange(r.String()); err != nil || again != r || Padding(tasks) > len(tasks) {
			t.Fatalf("%q is %+v, which is read as %+v, %v", tasks, r, again, err)
		} else if r.Count() > 1000 {
			return
		}
		sources := Sources{{Range: &r}}
		got, ok := fuzztest.Parse(t, selection, sources.Select)
		if !ok {
			return
		}
		var want []uint32
		for part := range strings.SplitSeq(selection, ",") {
			named, _ := ParseRange(part)
			for position := range sources.Count() {
				if _, has := named.Position(r.At(position)); has {
					want = append(want, position)
				}
			}
		}
		slices.Sort(want)
		if again, err := sources.Select(sources.Format(got, -1)); err != nil || !again.Equals(got) || !slices.Equal(got.ToArray(), slices.Compact(want)) {
			t.Fatalf("%q of %s is %s, and should be the positions %v: %v", selection, r, got, want, err)
		}
	})
}

func FuzzPlaceholders(f *testing.F) {
	f.Add("{} {#} {.} {//} {{}} ${x} {a,b}", "", "d/e.txt")
	f.Add("out/{file/.}-{max size}.{{file}}/${SHEAF_JOB}", "file,Max size", "/a[1]*")
	f.Fuzz(func(t *testing.T, text, names, value string) {
		sources := Sources{{List: "list", Rows: 1, Names: strings.FieldsFunc(names, func(r rune) bool { return r == ',' })}}
		values := slices.Repeat([]string{value}, max(len(sources[0].Names), 1))
		if streams, ok := fuzztest.Parse(t, text, func(text string) ([2]Template, error) { return ParseStreams([2]string{text}, sources) }); ok {
			same := streams[0].ExpandPath(1, values, func(name string) string { return "${" + name + "}" })
			if !strings.Contains(variable.ReplaceAllString(text, ""), "{") && same != text {
				t.Fatalf("the path %q becomes %q", text, same)
			}
		}
		template, ok := fuzztest.Parse(t, text, func(text string) (Template, error) { return Parse(text, sources) })
		if !ok {
			return
		}
		expanded := template.Expand(1, values)
		if !template.Varies() && !strings.Contains(text, "{{") && expanded != text {
			t.Fatalf("%q has no placeholder, and becomes %q", text, expanded)
		}
		if matched, err := path.Match(template.Pattern(1, values), expanded); !strings.ContainsAny(text, `*?[\`) && (!matched || err != nil) {
			t.Fatalf("the pattern %q does not match %q: %v", template.Pattern(1, values), expanded, err)
		}
	})
}

var shellWords = strings.Split("{}¦{}¦{}¦\"{}\"¦'{}'¦\"¦'¦`¦\\¦$¦$(¦)¦$((¦))¦${x:-¦${x#¦${x/¦}¦[[ ¦ ]]¦ -eq ¦<<E\n¦\nE\n¦; ¦ #¦\n¦x=¦case x in ¦;; esac¦for x in ¦; do :; done¦<(¦@(¦$'¦$\"", "¦")

// FuzzShell has the shell's grammar judge a compiled script, which is never run: it must parse, and
// take each value from a variable where that is neither split nor evaluated.
func FuzzShell(f *testing.F) {
	for _, seed := range []string{
		`wc -l < {} > "counts/{/.}.txt"`, `echo '<{}>' ${x:-{}} "${x#{}}" # {}`, "cat <<E\n{} $(echo {})\nE\n", "echo \"`echo '{}'`\" $(({#} + 1))",
		`for f in {}; do case {} in {}) x=({});; esac; done`, `echo "${{}}"`, `echo "${x:-'{}'}"`,
	} {
		f.Add(seed)
	}
	sources := Sources{{List: "list", Rows: 1}}
	f.Fuzz(func(t *testing.T, text string) {
		text = fuzztest.Words(text, shellWords)
		fuzztest.Parse(t, text, func(text string) ([]Template, error) { return CompileBatch([]string{text}, true, sources) })
		command, ok := fuzztest.Parse(t, text, func(text string) ([]Template, error) {
			command, _, err := Compile([]string{text}, true, sources)
			return command, err
		})
		if !ok || len(command) <= 4 || strings.Contains(text, "_sheaf") {
			return
		}
		script := strings.Map(func(r rune) rune {
			if r >= utf8.RuneSelf {
				return 'x'
			}
			return r
		}, command[2].Expand(0, nil))
		file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
		if err != nil {
			t.Fatalf("%q becomes %q: %v", text, script, err)
		}
		uses := references(file)
		for i, value := range command[4:] {
			if use := uses[fmt.Sprint("_sheaf", i+1)]; use != "quoted" && (use != "arithmetic" || !value[0].Index) {
				t.Fatalf("%q becomes %q, where value %d is %q", text, script, i+1, use)
			}
		}
	})
}

// references tells how a script uses each variable.
func references(file *syntax.File) map[string]string {
	uses, around := map[string]string{}, []syntax.Node{}
	unparsed := func(text string) {
		for _, m := range variable.FindAllStringSubmatch(text, -1) {
			uses[m[1]] = "quoted"
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil:
			around = around[:len(around)-1]
			return true
		case *syntax.Comment:
			unparsed(n.Text)
		case *syntax.ExtGlob:
			unparsed(n.Pattern.Value)
		case *syntax.SglQuoted:
			if surroundings(n, around) == "quoted" { // so these are no quotes
				unparsed(n.Value)
			}
		case *syntax.ParamExp:
			if n.Param != nil {
				uses[n.Param.Value] = surroundings(n, around)
			}
		}
		around = append(around, node)
		return true
	})
	return uses
}

func surroundings(inner syntax.Node, around []syntax.Node) string {
	use := "split"
	for _, node := range slices.Backward(around) {
		switch n := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			return use
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			return "arithmetic"
		case *syntax.DblQuoted:
			use = "quoted"
		case *syntax.Redirect:
			if inner == n.Hdoc {
				use = "quoted"
			}
		}
		if slices.Contains(numericOperands(node), inner) {
			return "arithmetic"
		}
		inner = node
	}
	return use
}

func FuzzFiles(f *testing.F) {
	f.Add(EncodeFiles([]File{{Path: "d", Mode: 0o755}, {Path: "d/../e", Mode: 0o644, Content: Content{"ab", 10, 2}, Offset: 3, Size: 7}})[0])
	f.Fuzz(func(t *testing.T, row string) {
		files, ok := fuzztest.Parse(t, row, func(row string) ([]File, error) { return DecodeFiles([]string{row}) })
		if !ok {
			return
		}
		for _, file := range files {
			if filepath.Separator == '/' && !filepath.IsLocal(file.Path) || file.Mode > 0o777 || file.Size < 0 || file.Size > file.Content.Size-file.Offset {
				t.Fatalf("%+v is taken", file)
			}
		}
		if again, err := DecodeFiles(EncodeFiles(files)); err != nil || !reflect.DeepEqual(again, files) || OwnSize(files) < 0 {
			t.Fatalf("%+v is read back as %+v, %v", files, again, err)
		}
	})
}

func FuzzHints(f *testing.F) {
	for _, seed := range []string{"2.5", " 90s ", "HIGH", "1e18", "inf", "auto", "4096"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, _, sizeErr := ParseSize(text)
		power, _, powerErr := ParsePower(text)
		if !fuzztest.Refused(t, text, sizeErr) && !(size >= 0 && size <= largestHint) || !fuzztest.Refused(t, text, powerErr) && !(power >= 0 && power <= largestHint) {
			t.Fatalf("%q is a size of %g, and a power of %g", text, size, power)
		}
		if batch, ok := fuzztest.Parse(t, text, ParseBatch); ok && (batch.Size < 1 || batch.Size > MaxBatch) {
			t.Fatalf("%q is a batch of %d", text, batch.Size)
		}
	})
}
