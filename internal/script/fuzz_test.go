package script

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"sheaf/internal/fuzztest"
)

func read(text string) (string, error) { return Read(strings.NewReader(text)) }

func FuzzScript(f *testing.F) {
	for _, seed := range []string{"#!/bin/bash -e\necho\n", "\ufeff#! /usr/bin/env  python3 -u\r\npass\r\n", "a\rb\r", "\xff\xfe#\x00!\x00", "\x7fELF\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, saved string) {
		text, ok := fuzztest.Parse(t, saved, read)
		if !ok {
			return
		}
		if words := Interpreter(text); strings.Contains(text, "\x00") || len(words) > 2 || slices.Contains(words, "") || strings.ContainsAny(words[0], " \t\n") {
			t.Fatalf("%q is run by %q", text, words)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		windows, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		if again, err := read(windows); err != nil || again != text {
			t.Fatalf("%q, as Windows saves it, is read as %q, %v", text, again, err)
		}
	})
}
