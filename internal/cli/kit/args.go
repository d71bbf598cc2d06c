package kit

import (
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
)

// NoArgs, OneArg, SomeArgs and OptionalArg check the number of a command's arguments. One that is
// missing is named as the command's usage line names it.
var (
	NoArgs      = countArgs(0, 0)
	OneArg      = countArgs(1, 1)
	SomeArgs    = countArgs(1, math.MaxInt)
	OptionalArg = countArgs(0, 1)
)

func countArgs(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(command.Use[strings.LastIndexByte(command.Use, ' ')+1:], "..."))
		} else if len(args) > most {
			return fmt.Errorf("%.100q is one argument too many", args[most])
		}
		return nil
	}
}

// aliases are what a subcommand of each name is also called.
var aliases = map[string][]string{"list": {"ls"}, "remove": {"rm"}}

// Parent is a command that only has subcommands.
func Parent(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: noSubcommand, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	for _, sub := range commands {
		sub.Aliases = aliases[sub.Name()]
	}
	command.AddCommand(commands...)
	return command
}

// noSubcommand refuses the words that are left over once a parent has been found.
func noSubcommand(parent *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := ""
	if near := parent.SuggestionsFor(args[0]); len(near) > 0 {
		hint = "; did you mean " + strings.Join(near, " or ") + "?"
	}
	return fmt.Errorf("unknown command %q for %q%s", args[0], parent.CommandPath(), hint)
}
