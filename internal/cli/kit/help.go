package kit

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/internal/console"
)

// FlagGroup is a heading in a command's help, and the names of the flags under it, with spaces between.
type FlagGroup struct{ Title, Flags string }

const groupAnnotation = "group"

// GroupFlags gives headings to those of the named flags that a command has.
func GroupFlags(command *cobra.Command, groups ...FlagGroup) {
	for i, group := range groups {
		for name := range strings.FieldsSeq(group.Flags) {
			_ = command.Flags().SetAnnotation(name, groupAnnotation, []string{group.Title, string(rune('a' + i))})
		}
	}
}

// flagHelp lists a command's flags under their headings, wrapped to so many columns unless that is 0.
func flagHelp(command *cobra.Command, columns int) string {
	type section struct {
		title string
		flags *pflag.FlagSet
	}
	const last = "~"
	sections := map[string]section{}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		title, place := "Other flags", last
		if group := flag.Annotations[groupAnnotation]; group != nil {
			title, place = group[0], group[1]
		}
		if flag.Hidden {
			return
		} else if sections[place].flags == nil {
			sections[place] = section{title, &pflag.FlagSet{}}
		}
		sections[place].flags.AddFlag(flag)
	})
	var parts []string
	for _, place := range slices.Sorted(maps.Keys(sections)) {
		s := sections[place]
		if len(sections) == 1 {
			s.title = "Flags"
		}
		parts = append(parts, s.title+":\n"+strings.TrimRight(s.flags.FlagUsagesWrapped(columns), "\n"))
	}
	return strings.Join(parts, "\n\n")
}

// SetUpHelp has help group and wrap flags, and refuse a topic that is no command. The root has all
// its commands by then.
func (a *App) SetUpHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("flagHelp", func(command *cobra.Command) string { return flagHelp(command, a.Columns(console.Stdout)) })
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}", "{{flagHelp .}}", 1))
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		found, rest, err := root.Find(topic)
		if err != nil || !found.HasSubCommands() {
			return err
		}
		return noSubcommand(found, rest)
	}
}
