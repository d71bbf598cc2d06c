package cli

import (
	"runtime/debug"
	"testing"
)

func TestRecordedCommit(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range []struct{ module, revision, modified, want string }{
		{"sheaf", hash, "false", "0123456789ab"},
		{"sheaf", hash, "true", "0123456789ab-modified"},
		{"sheaf", "", "true", ""}, // a repository with no commit yet
		{"example.org/own-policy", hash, "false", ""},
	} {
		info := &debug.BuildInfo{
			Main:     debug.Module{Path: c.module},
			Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: c.revision}, {Key: "vcs.modified", Value: c.modified}},
		}
		if got := recordedCommit(info); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
