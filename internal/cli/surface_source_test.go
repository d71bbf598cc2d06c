package cli

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// This file reads the parts of the surface that only the source has.

// parse reads a package's files for every platform, without its tests.
func parse(t *testing.T, importPath string) (files []*ast.File) {
	paths, _ := filepath.Glob(filepath.Join("../..", strings.TrimPrefix(importPath, "sheaf"), "*.go"))
	for _, p := range paths {
		if !strings.HasSuffix(p, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), p, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	return files
}

// goSurface lists the exported names of some packages, each with its type. It fails if one of
// those names an internal package.
func goSurface(t *testing.T, packages ...string) (lines []string) {
	for _, importPath := range packages {
		for _, file := range parse(t, importPath) {
			var own []string
			for _, decl := range file.Decls {
				switch d := decl.(type) {
				case *ast.FuncDecl:
					own = append(own, function(d)...)
				case *ast.GenDecl:
					own = append(own, declared(d)...)
				}
			}
			for _, imported := range file.Imports {
				from := strings.Trim(imported.Path.Value, `"`)
				if leak := regexp.MustCompile(`.*\b` + path.Base(from) + `\.[A-Z].*`).FindString(strings.Join(own, "\n")); leak != "" && strings.Contains(from, "/internal/") {
					t.Errorf("%s shows a type of %s: %s", importPath, from, leak)
				}
			}
			for _, line := range own {
				lines = append(lines, "go "+path.Base(importPath)+"."+line)
			}
		}
	}
	return lines
}

// typeOf leaves out the names of parameters and of unexported types, which can change.
func typeOf(e ast.Expr) string {
	ast.Inspect(e, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncType); ok {
			f.Params, f.Results = unnamed(f.Params), unnamed(f.Results)
		} else if star, ok := n.(*ast.StarExpr); ok {
			if name, ok := star.X.(*ast.Ident); ok && !name.IsExported() && types.Universe.Lookup(name.Name) == nil {
				name.Name = "_"
			}
		}
		return true
	})
	return types.ExprString(e)
}

func unnamed(fields *ast.FieldList) *ast.FieldList {
	out := &ast.FieldList{}
	for i := 0; fields != nil && i < len(fields.List); i++ {
		for range max(len(fields.List[i].Names), 1) {
			out.List = append(out.List, &ast.Field{Type: fields.List[i].Type})
		}
	}
	return out
}

func typeParameters(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	return "[" + strings.TrimSuffix(strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: fields}), "func("), ")") + "]"
}

func function(d *ast.FuncDecl) []string {
	name := d.Name.Name
	if d.Recv != nil {
		name = strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*") + "." + name
	}
	if !d.Name.IsExported() || !ast.IsExported(name) {
		return nil
	}
	return []string{name + typeParameters(d.Type.TypeParams) + " " + typeOf(d.Type)}
}

func declared(d *ast.GenDecl) (lines []string) {
	var last *ast.ValueSpec // which a constant without a value repeats
	for i, spec := range d.Specs {
		switch s := spec.(type) {
		case *ast.TypeSpec:
			if s.Name.IsExported() {
				lines = append(lines, declaredType(s)...)
			}
		case *ast.ValueSpec:
			if s.Values != nil || d.Tok == token.VAR {
				last = s
			}
			for j, name := range s.Names {
				line := name.Name + " " + d.Tok.String()
				if last.Type != nil {
					line += " " + typeOf(last.Type)
				}
				if d.Tok == token.CONST {
					line += " = " + strings.ReplaceAll(types.ExprString(last.Values[j]), "iota", fmt.Sprint(i))
				}
				if name.IsExported() {
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}

// declaredType has a line for each field, since a struct can grow. An interface is one line, since a further
// method would break those who implement it.
func declaredType(s *ast.TypeSpec) []string {
	name := s.Name.Name + typeParameters(s.TypeParams)
	fields, ok := s.Type.(*ast.StructType)
	if !ok {
		return []string{name + " type " + typeOf(s.Type)}
	}
	lines := []string{name + " type struct"}
	for _, f := range fields.Fields.List {
		if f.Names == nil {
			lines = append(lines, s.Name.Name+" embeds "+typeOf(f.Type))
		}
		for _, field := range f.Names {
			if field.IsExported() {
				lines = append(lines, s.Name.Name+"."+field.Name+" field "+typeOf(f.Type))
			}
		}
	}
	return lines
}

// ownKeys lists the JSON keys that unexported types of this package's subpackages add, by the command that prints each.
func ownKeys(t *testing.T, commands map[string]string) (lines []string) {
	for name, command := range commands {
		pkg, name, _ := strings.Cut(name, ".")
		for _, file := range parse(t, "sheaf/internal/cli/"+pkg) {
			ast.Inspect(file, func(n ast.Node) bool {
				if s, ok := n.(*ast.TypeSpec); ok && s.Name.Name == name {
					for _, f := range s.Type.(*ast.StructType).Fields.List {
						if f.Tag != nil {
							key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(f.Tag.Value, "`")).Get("json"), ",")
							lines = append(lines, fmt.Sprintf("json %s .%s %s", command, key, typeOf(f.Type)))
						}
					}
				}
				return true
			})
		}
	}
	return lines
}
