// Package clientx has the part of the HTTP API that only Sheaf's own programs use: the dashboard,
// pilots and package skeleton. That keeps it out of package client, whose names can never change.
package clientx

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sheaf/client"
	"sheaf/internal/rest"
)

const retryPause = 250 * time.Millisecond

// Client makes those requests.
type Client struct{ api *rest.Client }

// Of shares a client's connections and its login.
func Of(c *client.Client) Client { return Client{rest.Behind(c)} }

func jobPath(id int64, rest string) string { return "/v1/jobs/" + strconv.FormatInt(id, 10) + rest }

func get(path string, query url.Values) rest.Request {
	return rest.Request{Method: http.MethodGet, Path: path, Query: query}
}

// UsageRetention is how long an attempt is accounted for after it has ended, at least. Forgetting
// its job does not shorten that.
const UsageRetention = 800 * 24 * time.Hour

// File is a file or directory that is put into a sandbox.
type File struct {
	// Path is relative, with forward slashes.
	Path client.Text `json:"path"`
	// Mode holds the permission bits.
	Mode uint32 `json:"mode"`
	// Blob is the content's SHA-256 in hexadecimal. List instead names a list of
	// segments. A directory has neither.
	Blob string `json:"blob,omitempty"`
	List string `json:"list,omitempty"`
	// With an Offset, the file is Size bytes of its blob from there on. Otherwise it
	// is all of its content, and Size may be left out.
	Offset *int64 `json:"offset,omitempty"`
	Size   int64  `json:"size,omitempty"`
}
