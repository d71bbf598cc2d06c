package drmaa

import (
	"slices"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/gridengine/request"
)

var attributeWords = []string{home, workDir, index, ":", " -l ", " -t ", " -o ", " -sync y", " -b n", "h_rt="}

// FuzzAttribute sets one attribute of a template. A refusal has one of DRMAA's codes and changes nothing.
func FuzzAttribute(f *testing.F) {
	names := Names(false)
	for name, value := range map[string]string{
		native: "-l h_rt=60 -pe smp 2 -v 'A=b c'", "drmaa_output_path": "host:" + home + "out." + index, "drmaa_wct_hlimit": "1:30", "drmaa_wd": home, name: "a/b c",
	} {
		f.Add(uint8(slices.Index(names, name)), value)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		attribute, value := names[int(which)%len(names)], fuzztest.Words(value, attributeWords)
		if strings.Contains(value, "@") { // as -@ would open a file
			return
		}
		var template Template
		err := template.Set(attribute, false, value)
		if stored, _ := template.Get(attribute, false); strings.Join(stored, "") != map[bool]string{true: value}[err == nil] {
			t.Fatalf("%s is %q after %q: %v", attribute, stored, value, err)
		}
		if fuzztest.Refused(t, value, err) {
			if code := CodeOf(err); code != InvalidValue && code != InvalidFormat {
				t.Fatalf("%v has the code %d", err, code)
			}
			return
		}
		if err := template.Set(command, false, "-"); err != nil { // so that no script's file is opened
			t.Fatal(err)
		}
		if r, err := template.request(request.Origin{Home: dir, Dir: dir}, nil); !fuzztest.Refused(t, value, err) && r.Name != "" && r.Name != request.Printable(r.Name) {
			t.Fatalf("the job is named %q", r.Name)
		}
	})
}

func FuzzID(f *testing.F) {
	f.Add("12.5")
	f.Add("12.1-9")
	f.Fuzz(func(t *testing.T, id string) {
		if _, task, err := parseID(id); fuzztest.Refused(t, id, err) && CodeOf(err) != InvalidJob || strings.Trim(task, "0123456789") != "" {
			t.Fatalf("%q names the task %q: %v", id, task, err)
		}
	})
}
