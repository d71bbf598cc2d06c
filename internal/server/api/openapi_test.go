package api

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sheaf/internal/openapi"
)

// These tests hold the description to the routes. TestAnswersFitTheDescription, in cmd/sheaf, holds it to the answers.

const describeIt = "see internal/openapi/generate/operations.go, and run `go generate ./internal/openapi`"

type described struct {
	Roles      []string `json:"x-roles"`
	Parameters []struct{ Name, In string }
}

func describedRoutes(t *testing.T) map[string]described {
	var document struct {
		Paths map[string]map[string]described
	}
	check(t, json.Unmarshal([]byte(openapi.Document), &document))
	routes := map[string]described{}
	for path, methods := range document.Paths {
		for method, d := range methods {
			routes[strings.ToUpper(method)+" "+path] = d
		}
	}
	return routes
}

func TestDescriptionHasTheRoutesOfUsers(t *testing.T) {
	roles := map[audience]string{everyRole: "owner admin user viewer", submitters: "owner admin user", administrators: "owner admin"}
	want := map[string]string{healthRoute: ""}
	for _, r := range routes {
		if who, forUsers := roles[r.audience]; forUsers {
			want[r.pattern] = who
		}
	}
	// These handlers refuse some of their audience.
	maps.Copy(want, map[string]string{"GET /metrics": "owner admin viewer", "GET /v1/backup": "owner", "DELETE /v1/servers/{server}": "owner"})
	for pattern, d := range describedRoutes(t) {
		if who, exists := want[pattern]; !exists {
			t.Errorf("%s is described, and is no route for users: %s", pattern, describeIt)
		} else if got := strings.Join(d.Roles, " "); got != who {
			t.Errorf("%s is described as for %q, and is for %q: %s", pattern, got, who, describeIt)
		}
		delete(want, pattern)
	}
	for pattern := range want {
		t.Errorf("%s is not described: %s", pattern, describeIt)
	}
}

func TestDescriptionHasTheParametersThatHandlersRead(t *testing.T) {
	code, all := readHandlers(t), describedRoutes(t)
	reached := map[string]bool{}
	for _, r := range routes {
		// Every route of a job passes through intrude, which only looks at what a handler is about to read.
		seen := map[string]bool{"intrude": true}
		read := code.parameters(code.table[r.pattern], seen)
		maps.Copy(reached, seen)
		d, isDescribed := all[r.pattern]
		var listed []string
		for _, p := range d.Parameters {
			if p.In == "query" {
				listed = append(listed, p.Name)
			}
		}
		slices.Sort(listed)
		slices.Sort(read)
		if read = slices.Compact(read); isDescribed && !slices.Equal(read, listed) {
			t.Errorf("%s reads %q, and is described with %q: %s", r.pattern, read, listed, describeIt)
		}
		if taken := slices.Sorted(slices.Values(queries[r.pattern])); !slices.Equal(read, taken) {
			t.Errorf("%s reads %q, and the table of queries has %q", r.pattern, read, taken)
		}
	}
	for name, functions := range code.functions {
		for _, f := range functions {
			if !reached[name] && code.namesIn(f) != nil {
				t.Errorf("%s reads a query parameter, and this test cannot see which route calls it", name)
			}
		}
	}
}

// handlers is this package's source. A parameter is read as Query().Get("x"), query.Get("x") or
// query["x"], or through a function that does that with its own argument "name".
type handlers struct {
	*testing.T
	functions map[string][]*ast.FuncDecl
	// table has the expression of each route's handler.
	table map[string]ast.Node
}

func readHandlers(t *testing.T) *handlers {
	h := &handlers{t, map[string][]*ast.FuncDecl{}, map[string]ast.Node{}}
	paths, err := filepath.Glob("*.go")
	check(t, err)
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		check(t, err)
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.FuncDecl:
				h.functions[n.Name.Name] = append(h.functions[n.Name.Name], n)
			case *ast.CompositeLit:
				if path == "routes.go" && n.Type == nil && len(n.Elts) == 3 && literal(n.Elts[1]) == "" {
					h.table[literal(n.Elts[0])] = n.Elts[2]
				}
			}
		}
	}
	return h
}

func literal(e ast.Expr) (text string) {
	if l, ok := e.(*ast.BasicLit); ok {
		text, _ = strconv.Unquote(l.Value)
	}
	return text
}

// lastWord is the last word of c.f, f, f[T] or f(x).
func lastWord(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.IndexExpr:
		return lastWord(e.X)
	case *ast.CallExpr:
		return lastWord(e.Fun)
	}
	return ""
}

// callee names what a node calls or passes on, if that could be given the request: a method of
// c or of (*call), or a plain function.
func callee(node ast.Node) string {
	switch n := node.(type) {
	case *ast.SelectorExpr:
		if _, isType := n.X.(*ast.ParenExpr); isType || lastWord(n.X) == "c" {
			return n.Sel.Name
		}
	case *ast.CallExpr:
		if _, isMethod := n.Fun.(*ast.SelectorExpr); !isMethod {
			return lastWord(n.Fun)
		}
	}
	return ""
}

// parameters are those that some code reads, with all that it calls and is not yet seen.
func (h *handlers) parameters(code ast.Node, seen map[string]bool) []string {
	names := h.namesIn(code)
	for node := range ast.Preorder(code) {
		if name := callee(node); !seen[name] {
			seen[name] = true
			for _, f := range h.functions[name] {
				names = append(names, h.parameters(f, seen)...)
			}
		}
	}
	return names
}

// namesIn are the parameters that some code itself names.
func (h *handlers) namesIn(code ast.Node) (names []string) {
	for node := range ast.Preorder(code) {
		if key := h.key(node); key != nil && literal(key) != "" {
			names = append(names, literal(key))
		} else if key != nil && lastWord(key) != "name" {
			h.Errorf("this test cannot tell which query parameter %s is", lastWord(key))
		}
	}
	return names
}

// key is the name of the parameter that a node reads, or nil.
func (h *handlers) key(node ast.Node) ast.Expr {
	isQuery := func(e ast.Expr) bool { return strings.EqualFold(lastWord(e), "query") }
	switch n := node.(type) {
	case *ast.IndexExpr:
		if isQuery(n.X) {
			return n.Index
		}
	case *ast.CallExpr:
		if method, ok := n.Fun.(*ast.SelectorExpr); ok && len(n.Args) == 1 && (isQuery(method.X) || method.Sel.Name == "FormValue") {
			return n.Args[0]
		}
		for _, f := range h.functions[lastWord(n.Fun)] {
			if place := h.placeOfName(f); place >= 0 && place < len(n.Args) {
				return n.Args[place]
			}
		}
	}
	return nil
}

// placeOfName is that of the argument "name" if a function reads the parameter of that name, or else -1.
func (h *handlers) placeOfName(f *ast.FuncDecl) int {
	var arguments []string
	for _, field := range f.Type.Params.List {
		for _, name := range field.Names {
			arguments = append(arguments, name.Name)
		}
	}
	if place := slices.Index(arguments, "name"); place >= 0 {
		others := &handlers{T: h.T, functions: maps.Clone(h.functions)} // so that a recursion ends
		delete(others.functions, f.Name.Name)
		for node := range ast.Preorder(f) {
			if lastWord(others.key(node)) == "name" {
				return place
			}
		}
	}
	return -1
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
