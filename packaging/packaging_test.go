package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"sheaf/internal/cli"
	"sheaf/internal/cli/kit"
)

// The tests that build and install packages are in cmd/sheaf.

func TestManualPage(t *testing.T) {
	root := &cobra.Command{Use: "sheaf"}
	command := &cobra.Command{
		Use: "sum [flags] FILE", Short: "Add up", Run: func(*cobra.Command, []string) {},
		Long:    "Takes *.txt and \\n, up to 2 × 3.\n.hidden isn't a request.\n\n  {}   the item",
		Example: "  sheaf sum --to 'a b'",
	}
	command.Flags().StringP("to", "t", "here", "write to `FILE`")
	command.Flags().Bool("secret", false, "")
	_ = command.Flags().MarkHidden("secret")
	root.AddCommand(command, &cobra.Command{Use: "inner", Hidden: true, Run: command.Run})
	pages := manualPages(root, time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC))
	want := `.TH SHEAF-SUM 1 2030-01-02 "Sheaf ` + cli.Release + `" "Sheaf Manual"
.nh
.ad l
.SH NAME
sheaf\-sum \- Add up
.SH SYNOPSIS
\fBsheaf sum\fR [flags] FILE
.SH DESCRIPTION
Takes *.txt and \en, up to 2 \[u00D7] 3.
\&.hidden isn\(aqt a request.
.PP
.EX
  {}   the item
.EE
.nh
.SH OPTIONS
.TP
\fB\-t, \-\-to\fI FILE\fR
write to FILE (default \(dqhere\(dq)
.SH EXAMPLES
.EX
  sheaf sum \-\-to \(aqa b\(aq
.EE
.nh
.SH SEE ALSO
\fBsheaf\fR(1)
`
	if len(pages) != 2 || pages[1].name != "sheaf-sum.1" || string(pages[1].data) != want {
		t.Errorf("got %d pages, the last of which is:\n%s", len(pages), pages[len(pages)-1].data)
	}
}

func TestManualGroupsFlagsAsHelpDoes(t *testing.T) {
	command := &cobra.Command{Use: "sheaf"}
	for _, name := range []string{"a", "b", "c"} {
		command.Flags().Bool(name, false, "use "+name)
	}
	kit.GroupFlags(command, kit.FlagGroup{Title: "Where", Flags: "c"}, kit.FlagGroup{Title: "How", Flags: "b"})
	text := string(manualPages(command, time.Time{})[0].data)
	got := regexp.MustCompile(`(?m)^(\.SS|use) .*`).FindAllString(text, -1)
	if want := []string{".SS Where", "use c", ".SS How", "use b", ".SS Other flags", "use a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLicencesOfWhatIsLinked(t *testing.T) {
	dir := t.TempDir()
	var files []file
	for _, name := range []string{"LICENSE.txt", "NOTICE", "license.go", "README.md", "a/SQLITE-LICENSE", "a/b/code.go", "unused/LICENSE"} {
		files = append(files, file{name: name, mode: plain})
	}
	if err := stage(dir, files); err != nil {
		t.Fatal(err)
	}
	got := component{dir, []string{filepath.Join(dir, "a", "b")}}.licenceFiles()
	if want := []string{"LICENSE.txt", "NOTICE", "a/SQLITE-LICENSE"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWindowsGetsAZip(t *testing.T) {
	packed, err := archive(&contents{
		platform: "windows/arm64", program: file{"sheaf.exe", executable, []byte("MZ")},
		licence: file{name: "LICENSE"}, notices: file{name: "THIRD-PARTY-LICENSES"},
	})
	if err != nil {
		t.Fatal(err)
	}
	name := "sheaf_" + cli.Release + "_windows_arm64"
	r, err := zip.NewReader(bytes.NewReader(packed.data), int64(len(packed.data)))
	if err != nil || packed.name != name+".zip" {
		t.Fatal(packed.name, err)
	}
	if data, err := fs.ReadFile(r, name+"/sheaf.exe"); string(data) != "MZ" {
		t.Errorf("the program is %q: %v", data, err)
	}
}

func TestRefusals(t *testing.T) {
	t.Setenv("PATH", os.DevNull)
	for args, want := range map[string]string{
		"-platforms plan9/386":          `no packages for "plan9/386"`,
		"-platforms linux":              `no packages for "linux"`,
		"-quick -platforms linux/arm64": "only for this machine",
		"dist":                          "not a flag",
		"-platforms linux/arm64":        "needs dpkg-deb",
	} {
		if _, err := parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
	if o, err := parse([]string{"-no-deb"}); err != nil || len(o.platforms) != 6 {
		t.Errorf("-no-deb: got %+v, %v", o, err)
	}
}
