package console

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// captured returns what a console writes when both its streams go to one file.
func captured(t *testing.T, use func(*Console)) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	c := New(file, file)
	use(c)
	flushed := errors.Join(c.Flush(), file.Close())
	out, err := os.ReadFile(file.Name())
	if err := errors.Join(flushed, err); err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestFileGetsPlainTextInOrder(t *testing.T) {
	got := captured(t, func(c *Console) {
		c.Status("50%")
		c.Printf("%s\n", c.Out.Paint(Red, "out"))
		_, _ = c.Writer(Stderr).Write([]byte("unfinished"))
		c.Say("note")
		c.Printf("\xff")
	})
	if want := "out\nunfinished\nnote\n\xff"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableAlignsByWidthOnScreen(t *testing.T) {
	got := captured(t, func(c *Console) {
		c.Table("EMPTY").End()
		table := c.Table("ID", "NAME")
		table.Row("日本", "a")
		table.Row("1", "")
		table.End()
	})
	if want := "ID    NAME\n日本  a\n1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{Inert("é \x1b[2J\n\xff\u202e"), `é \x1b[2J\n\xff\u202e`},
		{Truncate("日本語です", 5), "日本…"},
		{Count(1, "task"), "1 task"},
		{Count(2000, "task"), "2,000 tasks"},
		{Duration(-time.Second), "0ms"},
		{Duration(999600 * time.Microsecond), "1.0s"},
		{Duration(59600 * time.Millisecond), "1m00s"},
		{Duration(time.Hour + 5*time.Minute), "1h05m"},
		{Duration(50 * time.Hour), "2d02h"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
