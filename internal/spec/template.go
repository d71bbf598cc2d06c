package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Template is one argument with its placeholders found. Jobs store templates
// and not text, so a job means the same to every later parser, and a value is
// never searched for placeholders.
type Template []Part

// Part is literal text, the task's index, or some of the task's values.
type Part struct {
	Text  string `cbor:"1,keyasint,omitempty"`
	Index bool   `cbor:"2,keyasint,omitempty"`
	// Columns are positions in the task's values, joined with spaces.
	Columns []int `cbor:"3,keyasint,omitempty"`
	// Cut is ".", "/", "//" or "/.": the part of a path to keep.
	Cut string `cbor:"4,keyasint,omitempty"`
	// Variable names one of the task's environment. Only the path of a stream has any.
	Variable string `cbor:"5,keyasint,omitempty"`
}

func (p Part) literal() bool { return !p.Index && p.Columns == nil }

// Literal is a template without placeholders.
func Literal(text string) Template { return Template{{Text: text}} }

// Varies reports whether the template differs from task to task.
func (t Template) Varies() bool {
	for _, part := range t {
		if !part.literal() {
			return true
		}
	}
	return false
}

// Expand fills in a task's index and values.
func (t Template) Expand(index int64, values []string) string {
	return t.expand(index, values, func(value string) string { return value })
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Pattern is Expand for a glob: the template's wildcards count, and a value's do not.
func (t Template) Pattern(index int64, values []string) string {
	return t.expand(index, values, globEscaper.Replace)
}

func (t Template) expand(index int64, values []string, escape func(string) string) string {
	var out strings.Builder
	for _, part := range t {
		out.WriteString(part.Text)
		if part.Index {
			out.WriteString(strconv.FormatInt(index, 10))
		}
		for i, column := range part.Columns {
			if i > 0 {
				out.WriteByte(' ')
			}
			out.WriteString(escape(cut(values[column], part.Cut)))
		}
	}
	return out.String()
}

// cut takes a path apart as GNU parallel does, without cleaning it.
func cut(value, how string) string {
	slash := strings.LastIndexByte(value, '/')
	switch how {
	case "/":
		return value[slash+1:]
	case "/.":
		return cut(value[slash+1:], ".")
	case ".":
		if dot := strings.LastIndexByte(value, '.'); dot > slash {
			return value[:dot]
		}
	case "//":
		trimmed := strings.TrimRight(value, "/")
		dir := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/")
		switch {
		case dir != "":
			return dir
		case strings.HasPrefix(value, "/"):
			return "/"
		}
		return "."
	}
	return value
}

var (
	braces     = regexp.MustCompile(`\$\{|\{\{([^{}]*)\}\}|\{([^{}]*)\}`)
	identifier = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

// scope is what placeholders can refer to in a job.
type scope struct {
	item    []int // the columns of {}
	names   []string
	spaced  bool // some name has a space or a dash
	columns map[string]int
	folded  map[string][]int // by lower-case name
	numeric []bool           // by column: it comes from a range
	listed  []bool           // by column: it comes from a file
	// uses counts the columns of all the placeholders so far, each of which is stored.
	uses int
}

func newScope(sources Sources) *scope {
	s := &scope{columns: map[string]int{}, folded: map[string][]int{}}
	var all []int
	for _, source := range sources {
		for i := range max(len(source.Names), 1) {
			column := len(all)
			all = append(all, column)
			s.numeric = append(s.numeric, source.Range != nil && source.Width == 0) // a shell reads 010 as octal
			s.listed = append(s.listed, source.List != "")
			if len(source.Names) == 0 {
				s.item = append(s.item, column)
			} else if name := source.Names[i]; name != "" {
				s.names, s.spaced = append(s.names, name), s.spaced || strings.ContainsAny(name, " -")
				s.columns[name] = column
				s.folded[strings.ToLower(name)] = append(s.folded[strings.ToLower(name)], column)
			}
		}
	}
	if s.item == nil {
		s.item = all
	}
	return s
}

// column finds a name, in another letter case if that leaves no doubt.
func (s *scope) column(name string) ([]int, bool) {
	if column, ok := s.columns[name]; ok {
		return []int{column}, true
	}
	columns := s.folded[strings.ToLower(name)]
	return columns, len(columns) == 1
}

// resolve gives the meaning of what stands between braces, if it has one.
func (s *scope) resolve(inner string) (Part, bool) {
	if inner == "#" {
		return Part{Index: true}, true
	}
	for _, how := range []string{"", "//", "/.", "/", "."} {
		name, ok := strings.CutSuffix(inner, how)
		if !ok {
			continue
		}
		if name == "" {
			return Part{Columns: s.item, Cut: how}, s.item != nil
		}
		if columns, ok := s.column(name); ok {
			return Part{Columns: columns, Cut: how}, true
		}
	}
	return Part{}, false
}

func (s *scope) parse(text string) (Template, error) {
	var t Template
	var literal strings.Builder
	done := 0
	for _, at := range braces.FindAllStringSubmatchIndex(text, -1) {
		literal.WriteString(text[done:at[0]])
		done = at[1]
		whole := text[at[0]:at[1]]
		switch {
		case at[2] >= 0 && s.escapes(text[at[2]:at[3]]):
			literal.WriteString(whole[1 : len(whole)-1])
		case at[4] >= 0:
			inner := text[at[4]:at[5]]
			if part, ok := s.resolve(inner); ok {
				if s.uses += len(part.Columns); s.uses > MaxCommandBytes {
					return nil, fmt.Errorf("the placeholders stand for over %d values in all: name the columns that are needed", MaxCommandBytes)
				}
				if literal.Len() > 0 {
					t = append(t, Part{Text: literal.String()})
					literal.Reset()
				}
				t = append(t, part)
				continue
			}
			if len(s.names) > 0 && s.nameLike(inner) {
				return nil, fmt.Errorf("there is no column or parameter named %q (there are: %s); write {%s} for literal braces",
					inner, strings.Join(s.names, ", "), whole)
			}
			fallthrough
		default:
			literal.WriteString(whole)
		}
	}
	literal.WriteString(text[done:])
	if literal.Len() > 0 || len(t) == 0 {
		t = append(t, Part{Text: literal.String()})
	}
	return t, nil
}

// escapes reports whether {{inner}} stands for a literal {inner}.
func (s *scope) escapes(inner string) bool {
	_, placeholder := s.resolve(inner)
	return placeholder || inner == "" || s.nameLike(inner)
}

// nameLike reports whether text was probably meant as a name. Several words are one
// only in a table whose columns have such names.
func (s *scope) nameLike(text string) bool {
	return identifier.MatchString(text) || s.spaced && identifier.MatchString(strings.NewReplacer(" ", "_", "-", "_").Replace(text)) && text[0] != ' '
}

// Parse finds the placeholders in text.
func Parse(text string, sources Sources) (Template, error) { return newScope(sources).parse(text) }

// NamesIn lists what a command writes between single braces and could be a
// column's name.
func NamesIn(command []string) []string {
	var names []string
	for _, arg := range command {
		for _, match := range braces.FindAllStringSubmatch(arg, -1) {
			if name := strings.TrimRight(match[2], "/."); name != "" && name != "#" {
				names = append(names, name)
			}
		}
	}
	return names
}
