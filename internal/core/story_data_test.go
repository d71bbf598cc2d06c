package core

import (
	"strings"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file has the words of stories about inputs. Content is written as a letter and its size in GB, as in a10.

func (o options) contents(key string) (contents []spec.Content) {
	for name := range strings.FieldsFuncSeq(o[key], func(r rune) bool { return r == ',' }) {
		contents = append(contents, testContent(int(name[0]), int64(options{"": name[1:]}.number("", 0))*1e9, 0))
	}
	return contents
}

// cacheNews adds what a line says of a worker's cache to its report.
func (o options) cacheNews(r *wire.Report, staged []wire.AttemptID) {
	r.Data = &wire.Data{Staged: staged}
	for _, c := range o.contents("holds") {
		r.Data.Holds = append(r.Data.Holds, c.Key())
	}
	if o["cache"]+o["disk"] != "" {
		r.Vitals = &wire.Vitals{Room: &spec.Bulk{Cache: int64(o.number("cache", 1000)) * 1e9, Disk: int64(o.number("disk", 1000)) * 1e9}}
	}
}
