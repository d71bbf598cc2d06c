package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"

	"sheaf/client"
)

const schemaPath = "#/components/schemas/"

func reference(name string) object { return object{"$ref": schemaPath + name} }

// schemas makes the schemas of Go types, and keeps those that have names.
type schemas struct {
	comments  *comments
	reflector jsonschema.Reflector
	// named has every type that a schema refers to.
	named map[string]reflect.Type
}

// newSchemas takes its comments from the packages in some directories.
func newSchemas(dirs ...string) (*schemas, error) {
	c, err := readComments(dirs)
	s := &schemas{comments: c, named: map[string]reflect.Type{}}
	s.reflector = jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, DoNotReference: true}
	return s, err
}

// of is the schema of a type, which is a reference if the type has a name.
func (s *schemas) of(t reflect.Type) *jsonschema.Schema { return s.reflect(t, nil) }

// reflect refers to all named types but the one to spell out.
func (s *schemas) reflect(t, spelt reflect.Type) *jsonschema.Schema {
	s.reflector.Mapper = func(t reflect.Type) *jsonschema.Schema {
		switch {
		case t != spelt && t.PkgPath() != "" && t.PkgPath() != "time":
			s.named[t.Name()] = t
			return &jsonschema.Schema{Ref: schemaPath + t.Name()}
		case slices.Contains([]reflect.Kind{reflect.Int, reflect.Int64, reflect.Uint64}, t.Kind()):
			return &jsonschema.Schema{Type: "integer", Format: "int64"} // or generated clients take 32 bits
		case t.Kind() == reflect.Float64:
			return &jsonschema.Schema{Type: "number", Format: "double"}
		}
		return nil
	}
	schema := s.reflector.ReflectFromType(t)
	schema.Version = ""
	return schema
}

// components defines all that has been referred to.
func (s *schemas) components() (map[string]*jsonschema.Schema, error) {
	defined := map[string]*jsonschema.Schema{}
	for len(defined) < len(s.named) {
		for name, t := range maps.Clone(s.named) {
			if defined[name] == nil {
				defined[name] = s.define(t)
			}
		}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(rewordings)), nullable) {
		if owner, property, isField := strings.Cut(name, "."); defined[owner] == nil || isField && defined[owner].Properties.Value(property) == nil {
			return nil, fmt.Errorf("the generator makes an exception for %s, which is gone", name)
		}
	}
	return defined, nil
}

func (s *schemas) define(t reflect.Type) *jsonschema.Schema {
	schema := s.reflect(t, t)
	schema.Description = s.comments.ofType(t.Name())
	switch values, open := s.comments.values(t.Name()); {
	case t == reflect.TypeFor[client.Text]():
		raw := s.of(reflect.TypeFor[struct {
			Base64 []byte `json:"base64"`
		}]())
		schema.Type, schema.OneOf = "", []*jsonschema.Schema{{Type: "string"}, raw}
	case t.Kind() == reflect.Struct:
		s.completeFields(t, schema)
	case open:
		schema.Extras = object{"x-extensible-enum": values}
	default:
		schema.Enum = values
	}
	return schema
}

// nullable has the slices and maps that the server may leave nil although they are never left out.
var nullable = []string{"Forecast.forecasters", "Server.addresses"}

// completeFields adds what reflection does not give: the comments, and where there can be null.
func (s *schemas) completeFields(t reflect.Type, schema *jsonschema.Schema) {
	schema.Required = nil
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		property := schema.Properties.Value(name)
		if property == nil {
			continue
		}
		if f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Pointer {
			property.Items = orNull(property.Items)
		}
		if !strings.Contains(options, "omit") {
			if schema.Required = append(schema.Required, name); f.Type.Kind() == reflect.Pointer || slices.Contains(nullable, t.Name()+"."+name) {
				property = orNull(property)
			}
		}
		declaring := t
		if len(f.Index) > 1 {
			declaring = t.FieldByIndex(f.Index[:len(f.Index)-1]).Type
		}
		property.Description = s.comments.ofField(declaring.Name(), f.Name)
		schema.Properties.Set(name, property)
	}
}

func orNull(schema *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Type: "null"}}}
}
