package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
	"sheaf/internal/squeeze"
)

// granted makes a request as curl would, and returns the list in its answer, if any.
func (f *fixture) granted(line, body string) string {
	f.Helper()
	status, answer := f.request(line, f.owner, "", body)
	var named struct{ List string }
	if status != http.StatusOK || json.Unmarshal([]byte(answer), &named) != nil {
		f.Fatalf("%s: got %d %s", line, status, answer)
	}
	return named.List
}

func (f *fixture) putWhole(content string) string {
	f.granted("PUT /v1/blobs/"+nameOf(content), content)
	return nameOf(content)
}

func TestServerCutsAWholeFileAsTheClientDoes(t *testing.T) {
	s := newFixture(t).submitter(false)
	s.write("db", noise(1, 10e6))
	list := s.granted("POST /v1/inputs", fmt.Sprintf(`[{"path": "db", "mode": 384, "blob": %q}]`, s.putWhole(string(s.files["db"]))))
	s.granted("POST /v1/jobs", fmt.Sprintf(`{"command": ["true"], "input_list": %q}`, list))
	wantEqual(s.fixture, "the file", s.wantStored(list, 0, s.files)[0], s.send("db")[0])
	wantEqual(s.fixture, "the bytes that the client sent", s.last.Sent, 0)
}

func TestListsThatDoNotAddUpAreRefused(t *testing.T) {
	f := newFixture(t)
	forge := func(files ...spec.File) string {
		id, err := f.grid().Blobs.PutList(func(yield func([]string, error) bool) { yield(spec.EncodeFiles(files), nil) })
		check(t, err)
		return id
	}
	five := f.putWhole("12345")
	names := strings.NewReplacer(
		"FIVE", five, "NONE", nameOf("none"), "HUGE", f.putWhole(string(noise(1, spec.MaxSegment+1))), "EMPTY", f.granted("POST /v1/segments", ""),
		"TEN", f.granted("POST /v1/segments", strings.Repeat(`{"blob": "`+five+`", "size": 5}`+"\n", 2)),
		"FORGED", forge(spec.File{Path: "a", Content: spec.Content{Blob: five, Size: 1}, Size: 1}),
		"LOST", forge(spec.File{Path: "a", Content: spec.Content{Blob: nameOf("none"), Size: 4}, Size: 4}),
		"TWICE", forge(spec.File{Path: "b/a"}, spec.File{Path: "b/./a"}), "ESCAPE", forge(spec.File{Path: "b/../a"}),
	)
	const segments, inputs, jobs = "POST /v1/segments", "POST /v1/inputs", "POST /v1/jobs"
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{segments, `{"blob": "NONE", "size": 4}`, 409, "has no blob"},
		{segments, `{"blob": "FIVE", "size": 4}`, 400, "has 5 bytes, and not 4"},
		{segments, `{"blob": "HUGE", "size": 4194305}`, 400, "a segment must have"},
		{segments, `[`, 400, "row 1"},
		{inputs, `[{"path": "a", "blob": "NONE"}]`, 409, "a: the server has no blob"},
		{inputs, `[{"path": "a", "blob": "FIVE", "size": 4}]`, 400, "has 5 bytes"},
		{inputs, `[{"path": "a", "blob": "FIVE", "offset": 2, "size": 4}]`, 400, "not within"},
		{inputs, `[{"path": "a", "blob": "FIVE", "offset": -1, "size": 1}]`, 400, "not within"},
		{inputs, `[{"path": "a", "blob": "FIVE", "offset": 1, "size": 9223372036854775807}]`, 400, "not within"},
		{inputs, `[{"path": "a", "blob": "FIVE", "mode": 644}]`, 400, "octal"},
		{inputs, `[{"path": "a", "blob": "FIVE", "list": "TEN"}]`, 400, "not both"},
		{inputs, `[{"path": "a", "size": 5}]`, 400, "needs a blob"},
		{inputs, `[{"path": "a", "list": "FIVE"}]`, 400, "not a list"},
		{inputs, `[{"path": "a", "list": "EMPTY"}]`, 400, "not a list of segments"},
		{inputs, `[{"path": "a", "list": "FORGED"}]`, 400, "not a list of segments"},
		{inputs, `[{"path": "a", "list": "TEN", "offset": 0, "size": 5}]`, 400, "several files"},
		{inputs, "[" + strings.Repeat(`{"path": "a"},`, spec.MaxFiles) + "{}]", 400, "over 200000 files"},
		{jobs, `{"command": ["true"], "input_list": "FORGED"}`, 400, "not stored as its list says"},
		{jobs, `{"command": ["true"], "task_input_list": "LOST"}`, 409, "the input a"},
		{jobs, `{"command": ["true"], "input_list": "TEN"}`, 400, "has 2 lines"},
		{"PUT /v1/bundles/b", `{"list": "NONE"}`, 409, "has no blob"},
		{"PUT /v1/bundles/b", `{"list": "TWICE"}`, 400, "listed twice"},
		{"PUT /v1/bundles/b", `{"list": "ESCAPE"}`, 400, "not under b/"},
		{"PUT /v1/bundles/-b", `{"list": "TWICE"}`, 400, "cannot name a bundle"},
	} {
		if status, answer := f.request(c.line, f.owner, "", names.Replace(c.body)); status != c.status || !strings.Contains(answer, c.want) {
			t.Errorf("%s %.80s: got %d %s, want %d %q", c.line, c.body, status, answer, c.status, c.want)
		}
	}
}

func TestBadCompressedUploadsAreRefused(t *testing.T) {
	f := newFixture(t)
	api := rest.NewClient(f.parse(f.owner), nil, refusal.Received)
	defer api.Close()
	content := strings.Repeat("text", 1000)
	packed := squeeze.Pack([]byte(content), nil)
	for _, c := range []struct {
		encoding, size string
		body           []byte
		want           string
	}{
		{"gzip", "4000", packed, "can only be zstd"},
		{"zstd", "", packed, "needs its size"},
		{"zstd", "4001", packed, "shorter"},
		{"zstd", "3999", packed, "does not match"},
		{"zstd", "4000", []byte(content), "not valid zstd"},
		{"zstd", "4000", packed[:len(packed)-2], "not valid zstd"},
	} {
		_, err := rest.Call[struct{}](t.Context(), api, rest.Request{
			Method: http.MethodPut, Path: "/v1/blobs/" + nameOf(content), Query: map[string][]string{"size": {c.size}},
			Encoding: c.encoding, Body: bytes.NewReader(c.body),
		})
		wantRefusal(t, err, client.CodeInvalid, c.want)
	}
	f.wantBlobs(false, nameOf(content))
}
