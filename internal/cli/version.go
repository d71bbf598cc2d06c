package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
)

// Release is the version of this source, and of the packages that are made from it.
const Release = "1.0.0"

// Modified follows a commit's hash when the work tree differed from that commit.
const Modified = "-modified"

// stampedCommit is set by the linker, for builds in which Go records none.
var stampedCommit string

// commit is what the program was built from, or "" if that is not known.
func commit() string {
	if stampedCommit != "" {
		return stampedCommit
	}
	info, _ := debug.ReadBuildInfo()
	return recordedCommit(info)
}

// recordedCommit ignores the commit of another module, whose program only includes Sheaf.
func recordedCommit(info *debug.BuildInfo) string {
	if info == nil || info.Main.Path != "sheaf" {
		return ""
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	hash := fmt.Sprintf("%.12s", settings["vcs.revision"])
	if hash != "" && settings["vcs.modified"] == "true" {
		hash += Modified
	}
	return hash
}

// version is the release and, as a semantic version's build metadata, the commit.
func version() string { return strings.TrimSuffix(Release+"+"+commit(), "+") }

func (a *app) versionCommand() *cobra.Command {
	return a.Reporting(&cobra.Command{
		Use: "version", Short: "Print the version, and the commit that it was built from", Args: kit.NoArgs,
		RunE: a.Action(func(context.Context, []string) error {
			if a.JSON {
				return a.PrintJSON(map[string]string{
					"version": Release, "commit": commit(), "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH,
				})
			}
			a.Printf("sheaf %s (%s, commit %s, %s/%s)\n", Release, runtime.Version(), cmp.Or(commit(), "unknown"), runtime.GOOS, runtime.GOARCH)
			return nil
		}),
	})
}
