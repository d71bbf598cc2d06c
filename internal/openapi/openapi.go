// Package openapi holds the OpenAPI description of the HTTP API. It imports nothing of its generator,
// so the description costs a program only its bytes.
package openapi

import _ "embed" // for Document

//go:generate go run ./generate

// Document is the description, as JSON.
//
//go:embed openapi.json
var Document string
