package main

import (
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"sheaf/internal/openapi"
)

func TestDescriptionIsFresh(t *testing.T) {
	fresh, err := generate("..")
	if err != nil {
		t.Fatal(err)
	} else if string(fresh) != openapi.Document {
		t.Error("openapi.json is stale: run `go generate ./internal/openapi`")
	}
}

func load(t *testing.T) *openapi3.T {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(openapi.Document))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestDescriptionIsValid(t *testing.T) {
	if err := load(t).Validate(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestCommentsSpeakOfJSON(t *testing.T) {
	schemas := load(t).Components.Schemas
	for _, c := range []struct{ schema, property, want string }{
		{"Job", "eta", "`eta` is the estimated time left, or null if there is no telling."},
		{"Job", "batches", "`batches` is absent unless its tasks run in batches."},
		{"Job", "halted", "`suspended` counts the running tasks that are, and `halted` the held ones that `JobSpec.hold_on` has held."},
		{"Job", "priority", ""},
		{"Job", "memory", "These are as in `JobSpec`."},
		{"Return", "error", "`value` is what the program answered, if it did: the result, or the details of `error`."},
	} {
		if got := schemas[c.schema].Value.Properties[c.property].Value.Description; got != c.want {
			t.Errorf("%s.%s is described as %q, want %q", c.schema, c.property, got, c.want)
		}
	}
}
