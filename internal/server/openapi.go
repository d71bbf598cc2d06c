package server

import (
	"io"

	"sheaf/internal/openapi"
)

func (c *call) showOpenAPI() error {
	c.w.Header().Set("Content-Type", "application/json")
	_, err := io.WriteString(c.w, openapi.Document)
	return err
}
