// Packaging builds Sheaf's archives and Debian packages. Run it anywhere in the checkout:
//
//	go run ./packaging [-out DIR] [-platforms OS/ARCH,...] [-no-deb] [-quick]
//
// The same commit and toolchain give the same bytes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"sheaf/internal/cli"
)

const checksumsFile = "SHA256SUMS"

// platform is OS/ARCH, in Go's words. Debian has the same words for both architectures.
type platform string

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func (p platform) os() string   { return strings.Split(string(p), "/")[0] }
func (p platform) arch() string { return strings.Split(string(p), "/")[1] }

type options struct {
	out          string
	platforms    []platform
	noDeb, quick bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("packaging: ")
	o, err := parse(os.Args[1:])
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if err := o.run(); err != nil {
		log.Fatal(err)
	}
}

func parse(args []string) (o options, err error) {
	flags := flag.NewFlagSet("packaging", flag.ExitOnError)
	flags.StringVar(&o.out, "out", "dist", "write the packages to `DIR`")
	list := flags.String("platforms", "", "build only for these, as `OS/ARCH,...` (default "+strings.Join(platforms, ",")+")")
	flags.BoolVar(&o.noDeb, "no-deb", false, "build no .deb, which needs dpkg-deb")
	flags.BoolVar(&o.quick, "quick", false, "for trying out: build only for this machine, as go build would, so neither static nor reproducible")
	_ = flags.Parse(args) // it exits
	names := platforms
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag: see -help", flags.Arg(0))
	case o.quick && *list != "":
		return o, errors.New("-quick builds only for this machine: leave it or -platforms out")
	case o.quick:
		names = []string{runtime.GOOS + "/" + runtime.GOARCH}
	case *list != "":
		names = slices.Compact(slices.Sorted(strings.SplitSeq(*list, ",")))
	}
	for _, name := range names {
		if !slices.Contains(platforms, name) {
			return o, fmt.Errorf("there are no packages for %q: choose from %s", name, strings.Join(platforms, ", "))
		}
		o.platforms = append(o.platforms, platform(name))
	}
	if _, err := exec.LookPath("dpkg-deb"); err != nil && slices.ContainsFunc(o.platforms, o.wantsDeb) {
		return o, errors.New("a .deb needs dpkg-deb: install dpkg, or add -no-deb")
	}
	return o, nil
}

func (o options) wantsDeb(p platform) bool { return p.os() == "linux" && !o.noDeb }

// run prints the path of each file that it has made.
func (o options) run() error {
	src, err := findSource()
	if err != nil {
		return err
	}
	if strings.HasSuffix(src.commit, cli.Modified) {
		log.Print("warning: the work tree has changes that are not committed, and `sheaf version` will say so")
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, p := range o.platforms {
		packages, err := o.pack(src, p)
		if err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		for _, f := range packages {
			if err := o.publish(f); err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.data), f.name)
		}
	}
	return o.publish(file{checksumsFile, plain, sums})
}

func (o options) pack(src source, p platform) ([]file, error) {
	c, err := gather(src, p, o.quick)
	if err != nil {
		return nil, err
	}
	packed, err := archive(c)
	if err != nil || !o.wantsDeb(p) {
		return []file{packed}, err
	}
	debian, err := deb(c, o.quick)
	return []file{packed, debian}, err
}

func (o options) publish(f file) error {
	path := filepath.Join(o.out, f.name)
	if err := os.WriteFile(path, f.data, f.mode); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
