package cli

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/internal/broker"
	"sheaf/internal/broker/market"
	"sheaf/internal/cli/kit"
	"sheaf/internal/forecast"
	"sheaf/internal/jobgraph"
	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/petri"
	"sheaf/internal/lab/sim"
	"sheaf/internal/pilot"
)

var update = flag.Bool("update", false, "add what is new to "+surfaceFile)

const surfaceFile = "testdata/surface.txt"

// TestSurface holds all that users' programs can depend on to a list, a line for each thing. A
// line that has been released never goes, so -update only adds.
func TestSurface(t *testing.T) {
	now := slices.Concat(
		goSurface(t, "sheaf", "sheaf/client", "sheaf/policy", "sheaf/skeleton"), commandSurface(), jsonSurface(t), httpSurface(t))
	slices.Sort(now)
	now = slices.Compact(now)
	data, err := os.ReadFile(surfaceFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	released := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(released, now); len(gone) > 0 {
		t.Fatalf("these have been released, and are now gone or changed:\n%s", strings.Join(gone, "\n"))
	}
	if added := without(now, released); len(added) > 0 && !*update {
		t.Errorf("these are new; if they are to stay for ever, run `go test ./internal/cli -run Surface -update`:\n%s", strings.Join(added, "\n"))
	} else if len(added) > 0 {
		if err := os.WriteFile(surfaceFile, []byte(strings.Join(now, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
}

// commandSurface lists the commands, their other names, and their flags with the kind of value that each takes.
func commandSurface() (lines []string) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		path := command.CommandPath()
		lines = append(lines, "command "+path)
		for _, alias := range command.Aliases {
			lines = append(lines, fmt.Sprintf("command %s, also %s", path, alias))
		}
		command.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				lines = append(lines, fmt.Sprintf("command %s --%s %s", path, f.Name, f.Value.Type()))
			}
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("command %s --%s, also -%s", path, f.Name, f.Shorthand))
			}
		})
		for _, sub := range command.Commands() {
			if !sub.Hidden {
				visit(sub)
			}
		}
	}
	root := (&app{App: &kit.App{}}).root()
	root.InitDefaultCompletionCmd()
	visit(root)
	return lines
}

// jsonSurface lists the keys that --json prints beside those of the HTTP API.
func jsonSurface(t *testing.T) []string {
	lines := ownKeys(t, map[string]string{
		"jobcmd.taskResult": "run", "jobcmd.brokeredJob": "submit --type", "labcmd.mapResult": "lab map", "brokercmd.listedProvider": "broker providers",
	})
	var visit func(at string, t reflect.Type)
	visit = func(at string, t reflect.Type) {
		switch kind := t.Kind(); {
		case kind == reflect.Pointer:
			visit(at, t.Elem())
		case kind == reflect.Slice || kind == reflect.Map:
			visit(at+"[]", t.Elem())
		case t == reflect.TypeFor[time.Time]():
			lines = append(lines, at+" time")
		case kind == reflect.Struct:
			for _, f := range reflect.VisibleFields(t) {
				if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
					visit(at+"."+key, f.Type)
				}
			}
		case kind == reflect.Bool || kind == reflect.String:
			lines = append(lines, at+" "+kind.String())
		default:
			lines = append(lines, at+" number")
		}
	}
	for command, printed := range map[string]any{
		"graph": jobgraph.Node{}, "policies": kit.ListedPolicy{}, "pilot status": pilot.Status{},
		"lab simulate": sim.Result{}, "lab compare": compare.Row{}, "lab forecast": forecast.Evaluation{}, "lab petri": petri.Result{},
		"broker providers": market.Provider{}, "broker types": market.Type{}, "broker queue": market.Queued{}, "broker token": broker.Token{},
	} {
		visit("json "+command+" ", reflect.TypeOf(printed))
	}
	return lines
}

// schema is the part of an OpenAPI schema that says what kind of value it is.
type schema struct {
	Ref        string `json:"$ref"`
	Type       string
	Items      *schema
	AnyOf      []schema
	Properties map[string]schema
}

func (s schema) String() string {
	switch {
	case s.Items != nil:
		return "[]" + s.Items.String()
	case s.AnyOf != nil:
		return s.AnyOf[0].String()
	}
	return s.Type + strings.TrimPrefix(s.Ref, "#/components/schemas/")
}

// httpSurface lists the routes, parameters and properties of the API's description, which other tests
// hold to the server.
func httpSurface(t *testing.T) (lines []string) {
	var description struct {
		Paths map[string]map[string]struct {
			OperationID string
			Parameters  []struct{ Name, In string }
		}
		Components struct{ Schemas map[string]schema }
	}
	data, err := os.ReadFile("../openapi/openapi.json")
	if err == nil {
		err = json.Unmarshal(data, &description)
	}
	if err != nil {
		t.Fatal(err)
	}
	for path, operations := range description.Paths {
		for method, o := range operations {
			route := fmt.Sprintf("http %s %s", path, strings.ToUpper(method))
			lines = append(lines, route+" "+o.OperationID)
			for _, p := range o.Parameters {
				if p.In != "path" {
					lines = append(lines, fmt.Sprintf("%s %s %s", route, p.In, p.Name))
				}
			}
		}
	}
	for name, s := range description.Components.Schemas {
		for key, property := range s.Properties {
			lines = append(lines, fmt.Sprintf("http %s.%s %s", name, key, property))
		}
	}
	return lines
}
