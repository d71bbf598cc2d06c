// Package kittest helps to test what commands print.
package kittest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// Printed is what a function writes to stdout and stderr, which are no terminal.
func Printed(t *testing.T, write func(*kit.App)) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	a := &kit.App{Console: console.New(file, file)}
	write(a)
	if err := a.Flush(); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Same compares two texts.
func Same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// Fits checks that no line is wider than so many columns.
func Fits(t *testing.T, text string, columns int) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if console.Width(line) > columns {
			t.Errorf("over %d columns: %s", columns, line)
		}
	}
}
