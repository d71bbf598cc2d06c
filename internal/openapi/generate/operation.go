package main

import (
	"reflect"

	"sheaf/client"
)

// This file has the words in which operations.go is written.

// group is some operations under one tag.
type group struct {
	name, about string
	operations  []operation
}

// operation describes one route. The server's tests hold its route, roles and query parameters to the handler's.
type operation struct {
	// route is the server's pattern. Generated clients name their methods by id, so it must not change.
	route, id string
	// roles is nil if no token is needed.
	roles          []client.Role
	summary, about string
	// parameters are those beside the path's.
	parameters   []parameter
	takes, gives body
	// others are the answers, by status, that are neither a 200 nor a refusal.
	others map[int]answer
}

var (
	owner      = []client.Role{client.RoleOwner}
	admins     = []client.Role{client.RoleOwner, client.RoleAdmin}
	overseers  = []client.Role{client.RoleOwner, client.RoleAdmin, client.RoleViewer}
	submitters = []client.Role{client.RoleOwner, client.RoleAdmin, client.RoleUser}
	everyRole  = []client.Role{client.RoleOwner, client.RoleAdmin, client.RoleUser, client.RoleViewer}
)

type answer struct {
	about string
	body
}

// body is that of a request or an answer. Without a type, it is not JSON.
type body struct {
	media    string
	of       reflect.Type
	optional bool
}

var (
	octets  = body{media: "application/octet-stream"}
	archive = body{media: "application/x-tar"}
	plain   = body{media: "text/plain"}
	nothing = one[struct{}]()
)

func one[T any]() body   { return body{media: "application/json", of: reflect.TypeFor[T]()} }
func lines[T any]() body { return body{media: "application/jsonl", of: reflect.TypeFor[[]T]()} }

func maybe[T any]() body {
	b := one[T]()
	b.optional = true
	return b
}

type parameter struct {
	name, in, about string
	schema          object
	required        bool
}

func query(name string, schema object, about string) parameter {
	return parameter{name: name, in: "query", about: about, schema: schema}
}

var (
	text    = object{"type": "string"}
	integer = object{"type": "integer", "format": "int64"}
	flag    = object{"type": "boolean", "default": false}
	moment  = object{"type": "string", "format": "date-time"}
)

func integerOr(absent int) object {
	return object{"type": "integer", "format": "int64", "default": absent}
}

func oneOf[T ~string](words ...T) object { return object{"type": "string", "enum": words} }

// inPath has the wildcards of the routes.
var inPath = map[string]parameter{
	"job":    {schema: integer, about: "The job's id."},
	"blob":   {schema: object{"type": "string", "pattern": "^[0-9a-f]{64}$"}, about: "The SHA-256 of the content, before any compression."},
	"bundle": {schema: text, about: "The bundle's name."},
	"worker": {schema: text, about: "The worker's name."},
	"user":   {schema: text, about: "The user's name."},
	"token":  {schema: text, about: "The token's id, which is not its secret."},
	"server": {schema: text, about: "The server's address, as HOST:PORT."},
}
