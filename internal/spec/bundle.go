package spec

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// IsPlainName reports whether a text can name a bundle, a queue or a group: it has up to 64 letters,
// digits, dots, dashes and underscores, and starts with a letter or digit.
func IsPlainName(text string) bool { return plainName.MatchString(text) }

// CheckBundleName refuses a name that would not do for a directory and in a URL.
func CheckBundleName(name string) error {
	if !IsPlainName(name) {
		return fmt.Errorf("%q cannot name a bundle: use up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit", name)
	}
	return nil
}

// TopOf returns the first part of a path in a sandbox, which for a bundle's files is its name.
func TopOf(file string) string {
	top, _, _ := strings.Cut(path.Clean(file), "/")
	return top
}

// CheckOutside refuses an input that lies in the directory of one of some bundles.
func CheckOutside(input string, bundles []string) error {
	if top := TopOf(input); slices.Contains(bundles, top) {
		return fmt.Errorf("the input %s clashes with --data %s, which is the directory %[2]s/ in the sandbox: leave one out, or rename it", input, top)
	}
	return nil
}
