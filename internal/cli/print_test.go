package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/console"
)

// printed is what a function writes to stdout and stderr, which are no terminal.
func printed(t *testing.T, write func(*app)) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	a := &app{Console: console.New(file, file)}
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

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func fits(t *testing.T, text string, columns int) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if console.Width(line) > columns {
			t.Errorf("over %d columns: %s", columns, line)
		}
	}
}

func TestTimeLeftHasARangeOnlyIfItShows(t *testing.T) {
	left := func(low, mean, high client.Seconds) string {
		return describeETA(&client.Job{ETALow: &low, ETA: &mean, ETAHigh: &high}, time.Now())
	}
	same(t, left(3.2, 3.5, 3.9), "4s left")
	same(t, left(2.2, 3.5, 5.9), "4s left (3s to 6s)")
}

func TestRulesAreWrappedAndNotCut(t *testing.T) {
	at := func(room int) string { return printed(t, func(a *app) { a.printPolicies(a.listPolicies(), room) }) }
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, room := range []int{50, 80, 120} {
		fits(t, at(room), room)
		same(t, words(at(room)), words(at(0)))
	}
}
