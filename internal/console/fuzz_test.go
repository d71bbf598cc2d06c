package console

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// FuzzInert lets nothing through that a terminal would act on, and changes no text that has none of that.
func FuzzInert(f *testing.F) {
	f.Add("é 字\x1b[2J\r\n\u202e\u0085\xff")
	f.Fuzz(func(t *testing.T, text string) {
		for _, shown := range []string{Inert(text), Command([]string{text}), Truncate(Inert(text), 10)} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) || Inert(shown) != shown {
				t.Fatalf("%q is shown as %q", text, shown)
			}
		}
	})
}
