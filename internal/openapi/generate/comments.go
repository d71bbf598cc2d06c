package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file turns Go's comments into descriptions for readers who see only JSON.

// rewordings replace the comments that are about what only the Go client has or does.
var rewordings = map[string]string{
	"Alteration":              "What to change of a job. Its properties are as in `JobSpec`. One that is absent stays as it is, and one that is zero or empty is as if the job had not been given it.",
	"Event":                   "Something that a watcher is told. One of `job`, `task` and `output` is set.",
	"Forgotten":               "A job that has been removed.",
	"Usage":                   "What a group of attempts took. Times are split among the periods that an attempt spans, and cut off at `since` and `until`. Attempts that are running count up to now.",
	"Dependency.outputs":      "Puts the output files of what is waited for into the task's sandbox: with `each` at their own paths, and with `success` as they are in that job's archive of outputs.",
	"RemovedBundle":           "A bundle that has been removed.",
	"Seconds":                 "A duration in seconds.",
	"Job.interactive":         "Set for a job that a user attaches to, as `sheaf shell` does.",
	"Job.warnings":            "Set only in the answer to a submission.",
	"JobSpec.bundles":         "The names of bundles. Each is a directory of read-only files in the sandbox, as the bundle is at submission.",
	"JobSpec.dir":             "The absolute path where tasks run, as the machine identified by `host` sees it.",
	"JobSpec.host":            "Identifies the machine that has `dir`, as `Job.host` does for the jobs that `sheaf` submits there.",
	"JobSpec.input_list":      "The files for every task's sandbox: a list of one line, from `POST /v1/inputs`.",
	"JobSpec.task_input_list": "Each task's own files: a list with a line for each task, from `POST /v1/inputs`.",
	"JobSpec.interactive":     "Makes a job that a user attaches to, as `sheaf shell` does.",
	"JobSpec.reconnect":       "How long an interactive job waits for a client that is not connected. It defaults to a minute.",
	"JobSpec.outputs":         "What a task must leave in its sandbox, for `GET /v1/jobs/{job}/outputs`.",
	"JobSpec.resident":        "Makes a job with no tasks, for `POST /v1/jobs/{job}/calls`. Its `command` is the names of a program and of a function in it, and its inputs hold that program as OS-ARCH/NAME.",
	"JobSpec.signature":       "Made with the key of a login. Without it, the server signs the job on the user's behalf.",
	"Source.list":             "A list from `POST /v1/lists`.",
	"UserChange.account":      "The local account under which workers that are root run the user's tasks. The empty string ends the mapping.",
	"Token.expires":           "When it ends. It is absent for never.",
	"Token.logins_expire":     "When the logins made with it end. It is absent for never.",
}

// comments has what the source says of types, their fields and their constants.
type comments struct {
	types  map[string]string
	fields map[string][]field
	// constants are by their type, and open has the types that may gain more.
	constants map[string][]constant
	open      map[string]bool
}

type field struct {
	name, property, comment string
	// omitted is set if it is left out when it is empty.
	omitted bool
}

type constant struct{ name, value, comment string }

func readComments(dirs []string) (*comments, error) {
	c := &comments{map[string]string{}, map[string][]field{}, map[string][]constant{}, map[string]bool{}}
	for _, dir := range dirs {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is well formed
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			for _, decl := range file.Decls {
				if d, ok := decl.(*ast.GenDecl); ok {
					c.add(d)
				}
			}
		}
	}
	return c, nil
}

func (c *comments) add(d *ast.GenDecl) {
	for _, spec := range d.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			c.types[spec.Name.Name] = d.Doc.Text()
			if s, ok := spec.Type.(*ast.StructType); ok {
				c.fields[spec.Name.Name] = fieldsOf(s)
			}
		case *ast.ValueSpec:
			if t, ok := spec.Type.(*ast.Ident); ok && d.Tok == token.CONST {
				c.constants[t.Name] = append(c.constants[t.Name], constant{spec.Names[0].Name, unquote(spec.Values[0]), spec.Doc.Text()})
				c.open[t.Name] = strings.Contains(d.Doc.Text(), "More may be added")
			}
		}
	}
}

func unquote(e ast.Expr) (text string) {
	if literal, ok := e.(*ast.BasicLit); ok && literal != nil {
		text, _ = strconv.Unquote(literal.Value) // a number has none
	}
	return text
}

// fieldsOf gives a field without a comment the last one before it, if that names it or is about "these".
func fieldsOf(s *ast.StructType) (fields []field) {
	last, lastEnd := "", token.NoPos
	for _, f := range s.Fields.List {
		if len(f.Names) == 0 {
			continue
		}
		property, options, _ := strings.Cut(reflect.StructTag(unquote(f.Tag)).Get("json"), ",")
		next := field{name: f.Names[0].Name, property: property, omitted: strings.Contains(options, "omit")}
		const nextLine = token.Pos(len("\n\t"))
		switch {
		case f.Doc != nil:
			last, next.comment = f.Doc.Text(), f.Doc.Text()
		case slices.Contains(word.FindAllString(last, -1), next.name):
			next.comment = last
		case f.Pos() > lastEnd+nextLine: // a blank line ends a comment's reach
			last = ""
		case aboutSeveral.MatchString(last):
			next.comment = last
		}
		fields, lastEnd = append(fields, next), f.End()
	}
	return fields
}

var (
	aboutSeveral = regexp.MustCompile(`^(These|Of these|Only the .* these|The limits)\b`)
	// word is a link, or what may be the name of a field.
	word    = regexp.MustCompile(`\[(?:client\.)?[A-Z][\w.]*\]|\b[A-Z]\w*`)
	nilWord = regexp.MustCompile(`\bnil\b`)
)

func (c *comments) ofType(name string) string {
	if text, ok := rewordings[name]; ok {
		return text
	}
	text := "`" + name + "` " + c.translate(name, strings.TrimPrefix(c.types[name], name))
	var meanings []string
	for _, k := range c.constants[name] {
		if k.comment != "" {
			meanings = append(meanings, "\n- "+c.translate(name, strings.Replace(k.comment, k.name, "["+k.name+"]", 1)))
		}
	}
	if meanings != nil {
		text += "\n" + strings.Join(meanings, "")
	}
	return text
}

func (c *comments) ofField(owner, name string) string {
	f, _ := c.field(owner, name)
	if text, ok := rewordings[owner+"."+f.property]; ok {
		return text
	}
	none := "null"
	if f.omitted {
		none = "absent"
	}
	return nilWord.ReplaceAllString(c.translate(owner, f.comment), none)
}

// values are those of a type's constants.
func (c *comments) values(name string) (values []any, open bool) {
	for _, k := range c.constants[name] {
		values = append(values, k.value)
	}
	return values, c.open[name]
}

func (c *comments) field(owner, name string) (field, bool) {
	for _, f := range c.fields[owner] {
		if f.name == name && f.property != "-" {
			return f, true
		}
	}
	return field{}, false
}

// translate puts JSON's names in the place of Go's, in a comment within a type.
func (c *comments) translate(within, comment string) string {
	return word.ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(w string) string {
		if link, ok := strings.CutPrefix(w, "["); ok {
			return c.follow(strings.TrimPrefix(strings.TrimSuffix(link, "]"), "client."))
		} else if f, ok := c.field(within, w); ok {
			return "`" + f.property + "`"
		}
		return w
	})
}

func (c *comments) follow(link string) string {
	owner, member, _ := strings.Cut(link, ".")
	if f, ok := c.field(owner, member); ok {
		return "`" + owner + "." + f.property + "`"
	} else if owner == "Client" {
		return "the Go client's `" + member + "`"
	}
	for _, constants := range c.constants {
		if i := slices.IndexFunc(constants, func(k constant) bool { return k.name == link }); i >= 0 {
			return "`" + constants[i].value + "`"
		}
	}
	return "`" + link + "`"
}
