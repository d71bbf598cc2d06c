// Command generate writes openapi.json, from its table of operations and from the types and comments of
// package client. It runs in the directory of that file.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sheaf/internal/rest"
)

func main() {
	document, err := generate(".")
	if err == nil {
		err = os.WriteFile("openapi.json", document, 0o666)
	}
	if err != nil {
		log.Fatal(err)
	}
}

type object = map[string]any

const introduction = "Sheaf runs batches of command-line tasks on a grid of workers. A job has tasks, and a run of a task on a worker is an attempt.\n\n" +
	"The server's certificate is signed by `authority.pem` in its state directory. " +
	"An operation's `x-roles` are the roles that may call it. To a `user`, another user's job does not exist.\n\n" +
	"A body of the type `application/jsonl` is described as an array, and has one of its items on each line. " +
	"An answer that fails part-way carries a `Refusal` in the trailer `" + rest.ErrorTrailer + "`.\n\n" +
	"Answers may gain properties, and an `x-extensible-enum` may gain values. A request with an unknown property or query parameter is refused. " +
	"Sizes are in bytes. An empty query parameter counts as absent. Routes that are not described here are between Sheaf's own processes, and may change."

const refusals = "The request was refused. The status follows from the code: `invalid` 400, `unauthorized` 401, `forbidden` 403, `not_found` 404, " +
	"`conflict` and `missing` 409, `busy` 429, `internal` 500, `unavailable` 503, `disk_full` 507. After `unavailable`, the request may have taken effect."

// generate returns the description that belongs in a directory.
func generate(dir string) ([]byte, error) {
	s, err := newSchemas(filepath.Join(dir, "..", "..", "client"), filepath.Join(dir, "..", "clientx"), filepath.Join(dir, "generate"))
	if err != nil {
		return nil, err
	}
	paths, tags := map[string]object{}, []object{}
	for _, g := range groups {
		tags = append(tags, object{"name": g.name, "description": g.about})
		for _, o := range g.operations {
			method, path, _ := strings.Cut(o.route, " ")
			if paths[path] == nil {
				paths[path] = object{}
			}
			paths[path][strings.ToLower(method)] = o.describe(s, g.name)
		}
	}
	refused := object{"description": refusals, "content": one[Refusal]().describe(s)}
	components, err := s.components()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(struct {
		OpenAPI    string            `json:"openapi"`
		Info       object            `json:"info"`
		Servers    []object          `json:"servers"`
		Security   []object          `json:"security"`
		Tags       []object          `json:"tags"`
		Paths      map[string]object `json:"paths"`
		Components object            `json:"components"`
	}{
		"3.1.1",
		object{"title": "Sheaf", "version": "1", "description": introduction},
		[]object{{"url": "https://{address}", "variables": object{"address": object{"default": "localhost:7433", "description": "The server's HOST:PORT."}}}},
		[]object{{"token": []string{}}},
		tags, paths,
		object{
			"schemas": components, "responses": object{"Refused": refused},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "From `sheaf token user` or `sheaf token owner`, or a login."}},
		},
	})
	return out.Bytes(), err
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func (o operation) describe(s *schemas, tag string) object {
	responses := object{"default": object{"$ref": "#/components/responses/Refused"}}
	d := object{"operationId": o.id, "summary": o.summary, "tags": []string{tag}, "responses": responses}
	if o.about != "" {
		d["description"] = o.about
	}
	if o.roles != nil {
		d["x-roles"] = o.roles
	} else {
		d["security"] = []object{}
		delete(responses, "default")
	}
	var parameters []object
	for _, match := range wildcard.FindAllStringSubmatch(o.route, -1) {
		p := inPath[match[1]]
		p.name, p.in = match[1], "path"
		parameters = append(parameters, p.describe())
	}
	for _, p := range o.parameters {
		parameters = append(parameters, p.describe())
	}
	if parameters != nil {
		d["parameters"] = parameters
	}
	if o.takes.media != "" {
		d["requestBody"] = object{"required": !o.takes.optional, "content": o.takes.describe(s)}
	}
	if o.gives.media != "" {
		responses["200"] = object{"description": "The request succeeded.", "content": o.gives.describe(s)}
	}
	for status, a := range o.others {
		response := object{"description": a.about}
		if a.media != "" {
			response["content"] = a.describe(s)
		}
		responses[fmt.Sprint(status)] = response
	}
	return d
}

func (p parameter) describe() object {
	d := object{"name": p.name, "in": p.in, "description": p.about, "schema": p.schema}
	if p.in == "path" || p.required {
		d["required"] = true
	}
	if p.schema["type"] == "array" {
		d["explode"] = false
	}
	return d
}

func (b body) describe(s *schemas) object {
	media := object{}
	if b.of != nil {
		media["schema"] = s.of(b.of)
	}
	return object{b.media: media}
}
