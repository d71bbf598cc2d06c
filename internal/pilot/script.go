package pilot

import (
	"fmt"
	"regexp"
	"strings"
)

// tokens finds Sheaf's in a text.
var tokens = regexp.MustCompile(`sheaf\d+_[\w-]{20,}`)

// setupForm runs --setup. In a condition, a function's `set -e` would not count.
const setupForm = `setup() { :
%s
}
trap 'echo "--setup has failed, with status $?" >&2' EXIT
setup
sheaf_status=$?
[ $sheaf_status = 0 ] || exit $sheaf_status
trap - EXIT`

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// script is what a pilot's job runs. Other users can read it under Grid Engine, so the token comes
// from a file. The shell reads all of it before it runs any, since it may be on the shell's stdin.
func (r *request) script() string {
	words := []string{"worker", "start", "--ephemeral", "--name", r.name, "--idle-timeout", r.Idle.String()}
	words = append(words, r.WorkerFlags...)
	for i, word := range words {
		words[i] = quote(word)
	}
	token := "SHEAF_JOIN=" + quote(r.token)
	if !r.EmbedToken {
		path := quote(r.file(r.name, tokenSuffix))
		token = fmt.Sprintf(`SHEAF_JOIN=$(cat %s) || { echo "a pilot must see the SHEAF_HOME that it was submitted from" >&2; exit 1; }`, path)
	}
	setup := ""
	if r.Setup != "" {
		setup = fmt.Sprintf(setupForm, r.Setup)
	}
	var script strings.Builder
	for _, line := range []string{
		"#!/bin/sh",
		"pilot() {",
		fmt.Sprintf("sheaf_ends=$(($(date +%%s) + %.0f))", r.TimeLimit.Seconds()),
		"set -- " + strings.Join(words, " "),
		r.System.preamble(r),
		setup,
		token,
		"export SHEAF_JOIN",
		fmt.Sprintf(`exec %s "$@" --time-limit "$((sheaf_ends - $(date +%%s)))"`, quote(r.Program)),
		"}",
		"pilot </dev/null",
	} {
		if line != "" {
			script.WriteString(line + "\n")
		}
	}
	return script.String()
}
