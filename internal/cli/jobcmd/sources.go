package jobcmd

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/items"
	"sheaf/internal/spec"
)

// sources collects the source flags in the order in which they were given, which is
// the order in which they multiply.
type sources struct {
	given []sourceFlag
	null  bool
}

type sourceFlag struct {
	all               *sources
	name, kind, value string
	// items, if set, are a parameter's values, which may then hold commas.
	items []string
}

func (f *sourceFlag) Set(value string) error {
	if f.name != "param" && slices.ContainsFunc(f.all.given, func(g sourceFlag) bool { return g.name == f.name }) {
		return errors.New("it can be given once; for a second dimension use --param NAME=a,b,c")
	}
	f.all.given = append(f.all.given, sourceFlag{name: f.name, value: value})
	return nil
}

func (f *sourceFlag) String() string { return "" }
func (f *sourceFlag) Type() string   { return f.kind }

func (s *sources) addTo(flags *pflag.FlagSet) {
	add := func(name, kind, help string) { flags.Var(&sourceFlag{all: s, name: name, kind: kind}, name, help) }
	add("range", "A-B[:STEP]", "a task for each number")
	add("each", "FILE", "a task for each line that is not empty (- is stdin)")
	flags.BoolVar(&s.null, "null", false, "the items of --each are separated by NUL, as from find -print0")
	add("table", "FILE", "a task for each row of a CSV or TSV file with a header")
	add("param", "NAME=A,B,C", "a task for each value (repeatable)")
}

// source is a source as the API takes it, with the file that it has yet to upload.
type source struct {
	client.Source
	table *items.Table
}

var parameterName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

func (s *sources) read(templates []string, files tables) ([]source, error) {
	has := func(name, value string) bool {
		return slices.ContainsFunc(s.given, func(g sourceFlag) bool { return g.name == name && (value == "" || g.value == value) })
	}
	if s.null && !has("each", "") {
		return nil, kit.Usage("--null needs --each")
	}
	if has("each", "-") && has("table", "-") {
		return nil, kit.Usage("--each and --table cannot both read stdin")
	}
	list := make([]source, len(s.given))
	for i, g := range s.given {
		var err error
		switch out := &list[i]; g.name {
		case "range":
			out.Range = g.value
			if _, err := spec.ParseRange(g.value); err != nil {
				return nil, kit.Usage("--range: %w", err)
			}
		case "param":
			name, values, ok := strings.Cut(g.value, "=")
			if !ok || !parameterName.MatchString(name) {
				return nil, kit.Usage("--param %s: write a name and its values, such as --param rate=0.1,0.2", g.value)
			}
			out.Names, out.Values = client.Texts(name), client.Texts(strings.Split(values, ",")...)
			if g.items != nil {
				out.Values = client.Texts(g.items...)
			}
		case "each":
			out.table, err = files.list(g.value, s.null)
		case "table":
			if out.table, err = files.table(g.value, templates); err == nil {
				out.Names = client.Texts(out.table.Names...)
			}
		}
		if err != nil {
			return nil, err
		}
		// Beside a list, a range needs a name of its own.
		if g.name == "range" && has("each", "") {
			list[i].Names = client.Texts("range")
		}
	}
	return list, nil
}

func readFile[T any](path string, parse func(io.Reader) (T, error)) (content T, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err == nil {
			defer file.Close()
		}
	}
	if err == nil {
		content, err = parse(file)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
		return content, kit.Usage("%s: %w", fileName(path), err)
	}
	return content, nil
}

func fileName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}
